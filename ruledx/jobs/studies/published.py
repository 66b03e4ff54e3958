"""The figures that the papers print, with rates as fractions. Nothing else is a constant."""

from __future__ import annotations

# A p-value that a paper gives only as "below this" is kept as that bound.


class RulesGpt:
    # Table 2: mean and SD without diabetes, the same with diabetes, and Wilcoxon's p.
    TABLE_2 = (
        ("Pregnancies", 3.3, 3.0, 4.9, 3.7, 0.0001),
        ("Glucose", 110.0, 26.1, 141.3, 31.9, 0.0001),
        ("BloodPressure", 68.2, 18.1, 70.8, 21.5, 0.0001),
        ("SkinThickness", 19.7, 14.9, 22.2, 17.7, 0.013),
        ("Insulin", 68.8, 98.9, 100.3, 138.7, 0.066),
        ("BMI", 30.3, 7.7, 35.1, 7.3, 0.0001),
        ("DiabetesPedigreeFunction", 0.4, 0.3, 0.6, 0.4, 0.0001),
        ("Age", 31.2, 11.7, 37.1, 11.0, 0.0001),
    )
    PATIENTS, TRAINING, TEST, OVERSAMPLED = 768, 614, 154, 800
    RULES, FITNESS, SUPPORT, CONFIDENCE = 350, 0.81, 0.72, 0.90
    WITH_OUTCOME, CONCLUDING, CONCLUDING_NEGATIVE, PRESUMING, PRESUMING_POSITIVE = (
        58,
        36,
        25,
        22,
        18,
    )
    METRICS = ("balanced_accuracy", "sensitivity", "specificity", "f1", "accuracy")
    LIGHTGBM = (0.780, 0.741, 0.82, 0.714, 0.792)
    GPT = (0.730, 0.759, 0.70, 0.656, 0.721)
    IMPORTANCE = (
        *("Glucose", "Age", "BMI", "DiabetesPedigreeFunction", "BloodPressure", "SkinThickness"),
        *("Insulin", "Pregnancies"),
    )
    # For each verdict: winning votes, rules cited, distinct ones, and the commonest one's share.
    CITED_NEGATIVE, CITED_POSITIVE = (349, 7514, 2952, 0.012), (293, 2663, 1904, 0.058)
    DISTINCT_CITED, EXACT_MATCHES = 4856, 0


class Apriori:
    TABLE_1 = (
        *(("Diabetes", 320), ("weakness", 305), ("Age", 260), ("Polyuria", 258), ("Itching", 253)),
        *(("delayed healing", 239), ("Polyphagia", 237), ("Polydipsia", 233)),
        *(("visual blurring", 233), ("partial paresis", 224), ("sudden weight loss", 217)),
        *(("Gender", 192), ("muscle stiffness", 195), ("Alopecia", 179), ("Irritability", 126)),
        *(("Genital thrush", 116), ("Obesity", 88)),
    )
    PATIENTS, AGE_CUTOFF = 520, 47.5
    AGE_POSITIVE, AGE_NEGATIVE = (49.07, 12.1), (46.36, 12.1)
    EIGHT = (
        *("Gender", "Polyuria", "Polydipsia", "sudden weight loss", "weakness", "visual blurring"),
        *("partial paresis", "Obesity"),
    )
    RULE = (("support", 0.03), ("confidence", 1.00), ("lift", 1.63))
    # Table 3: mean and SD on the eight symptoms, the same on all features, Welch's t, and its p.
    TABLE_3 = (
        ("KNN", "accuracy", 0.963, 0.01, 0.927, 0.02, 5.09, 0.001),
        ("KNN", "kappa", 0.923, 0.03, 0.849, 0.05, 4.01, 0.001),
        ("KNN", "precision", 0.934, 0.03, 0.877, 0.05, 3.09, 0.008),
        ("KNN", "recall", 0.975, 0.02, 0.946, 0.03, 2.54, 0.023),
        ("KNN", "specificity", 0.956, 0.02, 0.915, 0.04, 2.89, 0.012),
        ("KNN", "F1", 0.953, 0.02, 0.910, 0.03, 3.17, 0.002),
        ("KNN", "AUC", 0.710, 0.05, 0.686, 0.03, 1.30, 0.214),
        ("SVM", "accuracy", 0.970, 0.01, 0.918, 0.02, 7.35, 0.001),
        ("SVM", "kappa", 0.936, 0.03, 0.826, 0.04, 6.95, 0.001),
        ("SVM", "precision", 0.961, 0.03, 0.895, 0.04, 4.17, 0.001),
        ("SVM", "recall", 0.961, 0.02, 0.894, 0.04, 4.74, 0.001),
        ("SVM", "specificity", 0.975, 0.02, 0.933, 0.03, 3.68, 0.002),
        ("SVM", "F1", 0.961, 0.02, 0.893, 0.03, 5.96, 0.001),
        ("SVM", "AUC", 0.968, 0.01, 0.913, 0.02, 7.78, 0.001),
        ("ANN", "accuracy", 0.961, 0.02, 0.919, 0.02, 4.69, 0.001),
        ("ANN", "kappa", 0.918, 0.03, 0.830, 0.04, 5.56, 0.001),
        ("ANN", "precision", 0.943, 0.04, 0.886, 0.04, 3.18, 0.005),
        ("ANN", "recall", 0.959, 0.02, 0.910, 0.05, 2.87, 0.015),
        ("ANN", "specificity", 0.962, 0.03, 0.925, 0.03, 2.75, 0.013),
        ("ANN", "F1", 0.950, 0.02, 0.896, 0.03, 4.73, 0.001),
        ("ANN", "AUC", 0.961, 0.02, 0.917, 0.02, 4.92, 0.001),
        ("RF", "accuracy", 0.968, 0.01, 0.920, 0.01, 10.73, 0.001),
        ("RF", "kappa", 0.932, 0.03, 0.832, 0.03, 7.45, 0.001),
        ("RF", "precision", 0.959, 0.03, 0.889, 0.03, 5.22, 0.001),
        ("RF", "recall", 0.958, 0.03, 0.908, 0.04, 3.16, 0.006),
        ("RF", "specificity", 0.974, 0.02, 0.928, 0.02, 5.14, 0.001),
        ("RF", "F1", 0.958, 0.02, 0.897, 0.02, 6.82, 0.001),
        ("RF", "AUC", 0.966, 0.01, 0.918, 0.02, 6.78, 0.001),
    )


class GainRatio:
    RANKING = ("Insulin", "DiabetesPedigreeFunction", "SkinThickness", "BMI", "Glucose", "Age")
    KEPT = ((0.02, 6), (0.03, 5), (0.05, 3))
    # Tables 7 to 9: the best accuracy of a kernel at a threshold, on 30%, 20% and 10% of the rows.
    ACCURACY = (
        ("linear", None, 0.7662, 0.7922, 0.7792),
        ("linear", 0.02, 0.7619, 0.7792, 0.7662),
        ("linear", 0.03, 0.7706, 0.8117, 0.8571),
        ("linear", 0.05, 0.8225, 0.8442, 0.8571),
        ("rbf", None, 0.9351, 0.9481, 0.9221),
        ("rbf", 0.02, 0.9437, 0.9545, 0.9481),
        ("rbf", 0.03, 0.9048, 0.9221, 0.9351),
        ("rbf", 0.05, 0.8831, 0.8896, 0.8961),
        ("poly", None, 0.9048, 0.9156, 0.8961),
        ("poly", 0.02, 0.8701, 0.8896, 0.8831),
        ("poly", 0.03, 0.8788, 0.9091, 0.8831),
        ("poly", 0.05, 0.8225, 0.8571, 0.8701),
    )
    # RBF, C 100, gamma scale, 80:20: accuracy, then the counts in the order of CELLS.
    HEADLINE = ((None, 0.9481, (50, 5, 96, 3)), (0.02, 0.9545, (52, 3, 95, 4)))


class SvmMlp:
    # Tables 1 and 2, as (SVM, neural network).
    METRICS = (
        ("accuracy", 0.89, 0.84),
        ("macro-average F1", 0.88, 0.83),
        ("weighted-average F1", 0.89, 0.85),
        ("precision, negative class", 0.93, 0.90),
        ("recall, negative class", 0.90, 0.87),
        ("F1, negative class", 0.92, 0.88),
        ("precision, positive class", 0.81, 0.75),
        ("recall, positive class", 0.87, 0.80),
        ("F1, positive class", 0.84, 0.77),
        ("true positives", 13, 12),
        ("false negatives", 2, 3),
        ("true negatives", 27, 26),
        ("false positives", 3, 4),
    )
    PATIENTS, TEST_NEGATIVE, TEST_POSITIVE = 150, 30, 15
