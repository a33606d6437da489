"""The kinds of model of text that can be inspected."""

from regard.errors import RegardError
from regard.studies.inspect.subjects.causal import Recaller, Writer
from regard.studies.inspect.subjects.labeller import Labeller
from regard.studies.inspect.subjects.subject import Subject
from regard.studies.inspect.subjects.translator import Translator
from regard.tasks.language.trained import TextModel
from regard.tasks.recall.trained import RecallModel
from regard.tasks.sentiment.trained import TextClassifier
from regard.tasks.translation.trained import TranslationModel


def subject_of(model: object) -> Subject:
    match model:
        case TranslationModel():
            return Translator(model)
        case TextModel():
            return Writer(model)
        case RecallModel():
            return Recaller(model)
        case TextClassifier():
            return Labeller(model)
    raise RegardError(
        f"inspect takes a model's name or what regard.load gives, not a {type(model).__name__}. "
        "For a module of your own, regard.record gives the weights."
    )
