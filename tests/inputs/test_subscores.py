import numpy as np
import pandas as pd

from annoshift.inputs.table.subscores import _standardised


def test_a_dead_dimension_of_an_embedding_stays_zero():
    assert _standardised(pd.Series(np.zeros(3, np.float32)), np.zeros(3, int)).tolist() == [0, 0, 0]
