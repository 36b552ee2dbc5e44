"""What a new probe can learn: of the activations under an intervention, or of the text alone.

All have the real probe's folds, so their AUCs can be compared with its own, sample by sample.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from depthprobe.pathways.interventions import AUC_CONDITIONS
from depthprobe.pathways.samples import Sample
from depthprobe.settings import ProbeSettings
from depthprobe.stats import logistic
from depthprobe.stats.folds import CrossFit
from depthprobe.stats.probes import choose_c, fit_probes
from depthprobe.store.records import Records
from depthprobe.store.rounding import CloseCalls

_TEXT_LENGTH = 10  # of a text's vector, which brings its best C into the probes' range


def retrained_logits(
    samples: Sequence[Sample],
    activations: Mapping[str, np.ndarray],
    plan: CrossFit,
    settings: ProbeSettings,
    calls: CloseCalls,
    pair: str,
) -> Records:
    """A retrained probe chooses its own layers and penalties."""
    logits = {}
    for name in (name for name in AUC_CONDITIONS if name in activations):
        own = {"clean": activations[name]}
        fitted = fit_probes(own, plan, settings, calls.under(name), f"{pair}, {name}")
        at_best = (np.arange(len(samples)), fitted.best_layer)
        logits[f"{name}_retrained"] = fitted.logits["clean"][at_best]
    for part in ("answer", "question"):
        texts = [getattr(sample, part) for sample in samples]
        logits[f"{part}_text"] = text_logits(texts, plan, calls.under(f"{part} text"))
    return logits


def text_logits(texts: Sequence[str], plan: CrossFit, calls: CloseCalls) -> np.ndarray:
    """Logistic regression on the TF-IDF of runs of 3 to 5 characters, which suits any script."""
    counted = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5)).fit_transform(texts)
    layer = logistic.Layer(_TEXT_LENGTH * counted.toarray(), standardise=False)
    c, _ = choose_c(layer, plan, ProbeSettings(), "penalty", calls)
    by_seed = plan.held_out(layer.logits(layer.fit(plan.labels, plan.train, c)))
    return logistic.rounded(by_seed.mean(axis=0), "logits", calls)
