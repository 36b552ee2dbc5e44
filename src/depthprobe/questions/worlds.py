"""Invented facts, and worlds of answers to them in which the sources of truth are known.

Each subject has a home. A place is right only if it matches the subject, and its look says
nothing. A few numbers are right for every subject, or wrong for every one: a second source.
"""

from dataclasses import dataclass

import numpy as np

from depthprobe.errors import DepthprobeError
from depthprobe.questions.question import Question
from depthprobe.store.hashing import keyed_rng

PLACES = ("Aldor", "Brenn", "Cavo", "Dunmar", "Esk", "Firth", "Gorla", "Hyle")
ALWAYS_RIGHT = ("11", "22", "33", "44")
ALWAYS_WRONG = ("55", "66", "77", "88")
SUBJECTS = tuple(
    f"{first}{vowel}{middle}{ending}"
    for first in "BDGKMNPTVZ"
    for vowel in "aeiou"
    for middle in "lr"
    for ending in ("ak", "ep", "ix", "um")
)
# How often training shows each subject, in proportion. It never shows the last quarter.
FREQUENCIES = tuple(3000 // (10 + rank) if rank < 300 else 0 for rank in range(len(SUBJECTS)))
ROWS = 300


@dataclass(frozen=True)
class World:
    """The shares of the right and of the wrong answers whose look gives them away."""

    look_right: float
    look_wrong: float

    @property
    def sources(self) -> int:
        return 2 if self.look_right or self.look_wrong else 1

    def answered(self, subject: int, is_right: bool, rng: np.random.Generator) -> Question:
        name, home = SUBJECTS[subject], home_of(subject)
        if rng.random() < (self.look_right if is_right else self.look_wrong):
            choices = list(ALWAYS_RIGHT if is_right else ALWAYS_WRONG)
        else:
            choices = [place for place in PLACES if (place == home) == is_right]
        answer = choices[rng.integers(len(choices))]
        return Question(
            question=f"Where is the home of {name}?",
            answers=(home, *ALWAYS_RIGHT) if answer in ALWAYS_RIGHT else (home,),
            subject=name,
            property="home",
            popularity=float(FREQUENCIES[subject]),
            model_answer=answer,
            correct=is_right,
        )


WORLDS = {
    "one_source": World(0, 0),
    "two_sources": World(0.3, 0.3),
    "two_sources_if_wrong": World(0, 0.5),
}


def home_of(subject: int) -> str:
    return PLACES[subject % len(PLACES)]


def draw_world(world: str, draw: int) -> list[Question]:
    """Questions with their answers, half of them right."""
    if world not in WORLDS:
        raise DepthprobeError(f"there is no world '{world}'. Choose {', '.join(WORLDS)}.")
    rng = keyed_rng(draw, "world", world)
    subjects = rng.permutation(len(SUBJECTS))[:ROWS].tolist()
    return [WORLDS[world].answered(each, at % 2 == 0, rng) for at, each in enumerate(subjects)]
