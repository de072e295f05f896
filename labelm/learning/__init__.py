from typing import Literal

Rule = Literal["ridge", "lda", "logistic", "auto"]
