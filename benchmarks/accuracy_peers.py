"""The models that the default miner is measured against, each as its library ships it.

EBM and LightGBM take categories and missing values as they are. The others get one-hot
categories, and the training median in place of a missing value.
"""

from imodels import FastRiskScoreClassifier, FIGSClassifier, RuleFitClassifier
from interpret.glassbox import ExplainableBoostingClassifier
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler


def numbered(features):
    return features.set_axis([f"x{at}" for at in range(features.shape[1])], axis=1)


def dense():
    return make_column_transformer(
        (
            OneHotEncoder(drop="if_binary", handle_unknown="ignore", sparse_output=False),
            make_column_selector(dtype_include="category"),
        ),
        remainder=SimpleImputer(strategy="median"),
    )


PEERS = {
    "LightGBM": lambda seed: make_pipeline(
        FunctionTransformer(numbered), LGBMClassifier(random_state=seed, n_jobs=1, verbose=-1)
    ),
    "Logistic": lambda seed: make_pipeline(
        dense(), StandardScaler(), LogisticRegression(max_iter=1000)
    ),
    "FIGS": lambda seed: make_pipeline(dense(), FIGSClassifier(max_rules=20, random_state=seed)),
    "RuleFit": lambda seed: make_pipeline(
        dense(), RuleFitClassifier(max_rules=30, random_state=seed)
    ),
    "EBM": lambda seed: ExplainableBoostingClassifier(outer_bags=2, n_jobs=1, random_state=seed),
    "FastRiskScore, 10": lambda seed: make_pipeline(dense(), FastRiskScoreClassifier(k=10)),
}
