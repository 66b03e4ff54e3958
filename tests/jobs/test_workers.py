import warnings

import pytest
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_info

from ruledx.jobs.workers import in_parallel


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_task_runs_on_one_thread_and_hides_convergence_warnings(jobs):
    def task(number):
        with warnings.catch_warnings(record=True) as shown:
            warnings.warn("not converged", ConvergenceWarning, stacklevel=1)
        return number, len(shown), {pool["num_threads"] for pool in threadpool_info()}

    results = in_parallel(task, [(0,), (1,), (2,)], jobs, advance=lambda: None)
    assert results == [(number, 0, {1}) for number in range(3)]
