"""The questions about how each row's scores order its labels."""

from __future__ import annotations

from streameval.accumulators import settings
from streameval.accumulators.questions.base import Questions


class RankingQuestions(Questions):
    def lrap(self) -> float:
        """Label ranking average precision. It needs ranking=True.

        >>> import streameval as se
        >>> acc = se.Multilabel(ranking=True, top_k=2).update([[0, 1, 1]], y_score=[[1, 0.5, 0]])
        >>> round(acc.lrap(), 3)
        0.583
        """
        return self._whole("lrap")

    def coverage_error(self) -> float:
        """How far down its ranking a row has all its true labels. It needs ranking=True.

        >>> import streameval as se
        >>> acc = se.Multilabel(ranking=True, top_k=2).update([[0, 1, 1]], y_score=[[1, 0.5, 0]])
        >>> acc.coverage_error()
        3.0
        """
        return self._whole("coverage_error")

    def ranking_loss(self) -> float:
        """The share of true and false pairs in the wrong order. It needs ranking=True.

        >>> import streameval as se
        >>> acc = se.Multilabel(ranking=True, top_k=2).update([[0, 1, 1]], y_score=[[1, 0.5, 0]])
        >>> acc.ranking_loss()
        1.0
        """
        return self._whole("ranking_loss")

    def mrr(self) -> float:
        """The mean of 1 / the rank of the first true label. It needs ranking=True.

        >>> import streameval as se
        >>> acc = se.Multilabel(ranking=True, top_k=2).update([[0, 1, 1]], y_score=[[1, 0.5, 0]])
        >>> acc.mrr()
        0.5
        """
        return self._whole("mrr")

    def ndcg_at_k(self, k: int) -> float:
        """Normalised discounted gain in the best `k`. It needs ranking=True, and k in top_k.

        >>> import streameval as se
        >>> acc = se.Multilabel(ranking=True, top_k=2).update([[0, 1, 1]], y_score=[[1, 0.5, 0]])
        >>> round(acc.ndcg_at_k(2), 3)
        0.387
        """
        return self._whole("ndcg_at_{}", settings.whole("k", k))

    def map_at_k(self, k: int) -> float:
        """Mean average precision in the best `k`. It needs ranking=True, and k in top_k.

        >>> import streameval as se
        >>> acc = se.Multilabel(ranking=True, top_k=2).update([[0, 1, 1]], y_score=[[1, 0.5, 0]])
        >>> acc.map_at_k(2)
        0.25
        """
        return self._whole("map_at_{}", settings.whole("k", k))

    def hit_rate_at_k(self, k: int) -> float:
        """Rows with a true label in their best `k`. It needs ranking=True, and k in top_k.

        >>> import streameval as se
        >>> acc = se.Multilabel(ranking=True, top_k=2).update([[0, 1, 1]], y_score=[[1, 0.5, 0]])
        >>> acc.hit_rate_at_k(2)
        1.0
        """
        return self._whole("hit_rate_at_{}", settings.whole("k", k))
