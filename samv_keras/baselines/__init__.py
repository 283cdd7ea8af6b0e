"""The matrix factorisations that the SAMVDPC paper is compared with. docs/paper.md describes them."""

from samv_keras.baselines.after_dics import AfterDICS
from samv_keras.baselines.mvcc import MVCC
from samv_keras.baselines.nmf import MVNMF, MultiNMF

__all__ = ["MVCC", "MVNMF", "AfterDICS", "MultiNMF"]
