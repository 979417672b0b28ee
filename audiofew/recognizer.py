"""The Python API for enrolling, classifying, detecting and embedding sounds."""

import logging
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from audiofew.annotations import Event
from audiofew.embedding.base import Embedder
from audiofew.embedding.combined import list_embedders
from audiofew.embedding.loading import EncoderSource, resolve_model_path
from audiofew.embedding.network import import_torch_backend
from audiofew.errors import InputError, raise_failures
from audiofew.recognition.collection import Annotations, Examples, collect_examples
from audiofew.recognition.combining import Candidates, select_detection_embedder
from audiofew.recognition.comparison import EncoderComparison
from audiofew.recognition.descriptions import (
    Texts,
    add_descriptions,
    list_texts,
    remove_descriptions,
)
from audiofew.recognition.enrollment import Enrollment, EnrollmentOptions
from audiofew.recognition.evaluation import Evaluation, cross_validate
from audiofew.recognition.examples import Example
from audiofew.recognition.excerpt_selection import select_excerpts
from audiofew.recognition.inputs import Audio, AudioInput, embed_inputs, list_inputs, map_waveforms
from audiofew.recognition.prediction import ExamplePredictor, Prediction, Predictor, check_threshold
from audiofew.recognition.reading import read_examples
from audiofew.recognition.recognizer_file import parse_recognizer, write_recognizer
from audiofew.recognition.removal import remove_examples
from audiofew.recognition.state import RecognizerState
from audiofew.recognition.storage import FileVersion, check_replaceable
from audiofew.utils.filesystem import lock_path
from audiofew.utils.tensor_file import open_tensor_file, report_corruption

if TYPE_CHECKING:
    from audiofew.detection.detector import Detector
    from audiofew.detection.model import DetectionModel

__all__ = ["Prediction", "Recognizer"]

logger = logging.getLogger(__name__)


class Recognizer:
    """Recognises sounds from a few examples of each. Create one with `enroll` or `load`.

    Audio is a file, a directory, an array with `sample_rate`, an (array, sample rate) pair, or a
    list of those. `channel` counts from 1; without it the channels are mixed.
    """

    _state: RecognizerState | None
    _predictor: Predictor
    _detection_model: DetectionModel | None

    def __init__(self, source: RecognizerState | Predictor) -> None:
        self._file_version: FileVersion | None = None
        self._lock = threading.Lock()
        self._set_source(source)

    @classmethod
    def enroll(
        cls,
        examples: Examples | None = None,
        *,
        text: Texts | None = None,
        annotations: Annotations | None = None,
        rejected: Sequence[Event] = (),
        label_column: str | None = None,
        columns: Mapping[str, str] | None = None,
        background: Audio | None = None,
        encoder: EncoderSource | None = None,
        commercial: bool = False,
        false_alarm_rate: float | None = None,
        band: tuple[float, float] | None = None,
        sample_rate: int | None = None,
        channel: int | None = None,
    ) -> Self:
        """Learn the classes of `examples`.

        Args:
            examples: One directory per class, a table of path and label, {label: audio}, or the
                recordings that `annotations` marks.
            text: {label: description}, for classes with or without examples. It needs CLAP.
            annotations: An annotation table, or a list of `Event`s.
            rejected: Events in those recordings that are none of the classes. They become
                background, and keep their extents and context for the detector.
            label_column: The title of the table's label column, if it is ambiguous.
            columns: The same for other columns, such as {"start": "Onset"}.
            background: Audio that is none of the classes.
            encoder: A name such as "clap", a model file, a run's directory, a list of those, or
                "auto" for all that are downloaded. By default the bundled encoder.
            commercial: Use only encoders whose licences allow it. The default is then "auto".
            false_alarm_rate: With one class, the share of its sounds to call unknown; 0.05 by default.
            band: The lowest and highest frequency to use, in Hz; by default those of the examples.
        """
        listed = collect_examples(
            examples,
            annotations=annotations,
            rejected=rejected,
            label_column=label_column,
            columns=columns,
            background=background,
            sample_rate=sample_rate,
            channel=channel,
        )
        texts = list_texts(text, [example.label for example in listed if example.label])
        candidates = Candidates.load(encoder, commercial, needs_text=bool(texts))
        decoded = read_examples(listed, candidates.mel) if listed else []
        descriptions = add_descriptions([], texts, candidates.members)
        options = EnrollmentOptions(band, false_alarm_rate, descriptions)
        return cls(RecognizerState.build(candidates, decoded, options))

    @classmethod
    def evaluate(
        cls,
        examples: Examples,
        *,
        encoder: EncoderSource | None = None,
        commercial: bool = False,
        false_alarm_rate: float | None = None,
        band: tuple[float, float] | None = None,
        **options: Any,
    ) -> Evaluation:
        """Cross-validate the recognizer that `enroll` would create from the same arguments."""
        listed = collect_examples(examples, **options)
        candidates = Candidates.load(encoder, commercial)
        decoded = read_examples(listed, candidates.mel)
        enrollment_options = EnrollmentOptions(band, false_alarm_rate)
        comparison = EncoderComparison.create(candidates, decoded, enrollment_options)
        sources = {name for m in candidates.members for name in m.embedder.get_training_sources()}
        return cross_validate(decoded, comparison, sources)

    @classmethod
    def load(cls, path: Path | str) -> Self:
        """Open a saved recognizer, or a supervised run. No code from the file is run."""
        path = resolve_model_path(path)
        file_version = FileVersion.read(path)
        with open_tensor_file(path) as (header, arrays):
            if "example_file" in header:
                raise InputError("It holds only examples. Name the recognizer beside it.")
            if "recognizer" not in header:
                return cls(import_torch_backend("A run").load_supervised_predictor(header, arrays))
            recognizer = cls(parse_recognizer(header, arrays, path))
        recognizer._file_version = file_version
        return recognizer

    @classmethod
    @contextmanager
    def edit(cls, path: Path | str) -> Iterator[Self]:
        """Load a recognizer, and save it after the block. Concurrent edits wait for each other."""
        path = resolve_model_path(path)
        if not path.is_file():
            raise InputError(f"There is no file {path}.")
        with lock_path(path):
            recognizer = cls.load(path)
            yield recognizer
            recognizer._write(path, overwrite=False)

    def save(self, path: Path | str, overwrite: bool = False) -> None:
        """Write the recognizer to `path`, and its examples' audio to `NAME.examples.safetensors`.

        Without `overwrite`, it replaces only the file that it was loaded from or last saved to, and
        only if that has not changed since.
        """
        path = Path(path).expanduser()
        with lock_path(path):
            self._write(path, overwrite)

    @property
    def classes(self) -> list[str]:
        return self._predictor.class_names

    @property
    def licence(self) -> str:
        """The terms of the encoder's weights."""
        return self._predictor.licence

    @property
    def enrollment(self) -> Enrollment:
        return self._get_state().enrollment

    @property
    def examples(self) -> list[Example]:
        """The enrolled examples. A loaded recognizer reads them from its examples file."""
        return self._get_state().get_examples()

    @property
    def predictor(self) -> Predictor:
        return self._predictor

    @property
    def embedder(self) -> Embedder:
        """The embedder for the recognizer's band."""
        return self._get_state().embedder.with_band(self.enrollment.band)

    @property
    def encoders(self) -> list[Embedder]:
        """Each encoder that it holds, for that one's own band."""
        return list_embedders(self._get_state().embedder)

    @property
    def encoder_weights(self) -> dict[str, float]:
        """The weight of each encoder that was tried, with 0 for those that were dropped."""
        return dict(self.enrollment.choice.weights)

    @property
    def detection_embedder(self) -> Embedder:
        """The embedder, for the encoder's own band, that rescores the detector's candidates."""
        return select_detection_embedder(self._get_state().embedder)

    @property
    def detection_model(self) -> DetectionModel:
        """The detector's weights, which are fitted when they are first needed."""
        if not self.enrollment.class_names:
            raise InputError(
                "Classes from text have no examples to fit a detector to. Add some, or label whole "
                "stretches of audio with `exclusive`.",
                parameter="exclusive",
            )
        with self._lock:
            if self._detection_model is None:
                if names := sorted(set(self.classes) - set(self.enrollment.class_names)):
                    logger.warning(
                        f"Detection leaves out classes without examples: {', '.join(names)}."
                    )
                self._detection_model = self._load_detection_model()
            return self._detection_model

    def add(
        self,
        examples: Examples | None = None,
        *,
        text: Texts | None = None,
        annotations: Annotations | None = None,
        rejected: Sequence[Event] = (),
        label_column: str | None = None,
        columns: Mapping[str, str] | None = None,
        background: Audio | None = None,
        sample_rate: int | None = None,
        channel: int | None = None,
        remove: Iterable[Path | str] = (),
    ) -> Self:
        """Apply `remove`, then add examples or background, as if all had been enrolled at once."""
        state = self._get_state()
        options, examples_before = state.enrollment.options, state.get_examples()
        descriptions, remove = remove_descriptions(
            options.descriptions, remove, state.enrollment.class_names
        )
        kept = remove_examples(examples_before, remove)
        class_names = [example.label for example in kept if example.label]
        class_names += [description.label for description in descriptions]
        listed = collect_examples(
            examples,
            annotations=annotations,
            rejected=rejected,
            label_column=label_column,
            columns=columns,
            background=background,
            sample_rate=sample_rate,
            channel=channel,
            class_names=class_names,
        )
        texts = list_texts(text, class_names + [item.label for item in listed if item.label])
        candidates = Candidates.resume(state.example_embedder, state.enrollment.choice)
        added = read_examples(listed, candidates.mel) if listed else []
        options = options._replace(
            descriptions=add_descriptions(descriptions, texts, candidates.members)
        )
        if options.descriptions or len({example.label for example in kept + added} - {None}) > 1:
            options = options._replace(false_alarm_rate=None)  # it applied to the single class
        self._set_source(RecognizerState.build(candidates, kept + added, options))
        return self

    def remove(self, *names: Path | str) -> Self:
        """Remove classes, `background`, examples such as `dog/bark3.wav`, or enrolled files."""
        return self.add(remove=names)

    def predict(
        self,
        audio: Audio,
        *,
        threshold: float | None = None,
        sample_rate: int | None = None,
        channel: int | None = None,
    ) -> list[Prediction]:
        """Return a row for each clip. An unusable one has an `error`; if all do, it is raised.

        With `threshold`, exactly the clips whose probability is below it are labelled unknown.
        """
        inputs = list_inputs(audio, sample_rate)
        predictions = list(self.iterate_predictions(inputs, channel, threshold))
        if predictions and all(prediction.error for prediction in predictions):
            raise InputError(predictions[0].error)
        return predictions

    def iterate_predictions(
        self,
        inputs: Sequence[AudioInput],
        channel: int | None = None,
        threshold: float | None = None,
    ) -> Iterator[Prediction]:
        check_threshold(threshold)
        results = map_waveforms(self._predictor.compute_scores, inputs, channel)
        for audio_input, result in zip(inputs, results, strict=True):
            if isinstance(result, InputError):
                yield Prediction(audio_input.name, "", 0.0, "", str(result))
            else:
                yield self._predictor.create_prediction(audio_input.name, result, threshold)

    def embed(
        self, audio: Audio, *, sample_rate: int | None = None, channel: int | None = None
    ) -> np.ndarray:
        """Return (clips, dimension) unit vectors, in the order of `predict`'s rows.

        Raises:
            InputError: Some clip is unusable.
        """
        embeddings, errors = embed_inputs(self.embedder, list_inputs(audio, sample_rate), channel)
        raise_failures(errors)
        return embeddings

    def explain(
        self, audio: Audio, *, sample_rate: int | None = None, channel: int | None = None
    ) -> tuple[Prediction, bytes]:
        """Return one clip's prediction, and a PNG plot of its attention and its nearest examples."""
        from audiofew.recognition.explanation import plot_explanation
        from audiofew.utils.plotting import render_png

        inputs, examples = list_inputs(audio, sample_rate), self.examples
        if len(inputs) != 1:
            raise InputError(f"One clip can be explained at a time, but there are {len(inputs):,}.")
        if not examples:
            raise InputError("Classes from text have no examples to explain a prediction by.")
        assert isinstance(self._predictor, ExamplePredictor)
        waveform, sample_rate = inputs[0].read(channel)
        decoded = AudioInput(inputs[0].name, (waveform[:, None], sample_rate))
        (prediction,) = self.iterate_predictions([decoded])
        if prediction.error:
            raise InputError(prediction.error)
        classifier = self._predictor.get_classifier(sample_rate)
        arguments = classifier, examples, waveform, sample_rate, prediction
        return prediction, render_png(plot_explanation, *arguments) or b""

    def detect(
        self,
        audio: Audio,
        *,
        threshold: float = 0.5,
        min_gap: float = 0.0,
        exclusive: bool = False,
        sample_rate: int | None = None,
        channel: int | None = None,
    ) -> list[Event]:
        """Return the events in recordings of any length. An unusable file is an error.

        Events of one class that are less than `min_gap` seconds apart are joined. With
        `exclusive`, the classes are states that follow each other, and no two events overlap.
        """
        if exclusive:
            from audiofew.detection.states import detect_states

            inputs = list_inputs(audio, sample_rate)
            return detect_states(self._predictor, inputs, threshold, min_gap, channel)
        from audiofew.detection.search import detect_events

        return detect_events(
            self.detection_model,
            self.detection_embedder,
            list_inputs(audio, sample_rate),
            threshold=threshold,
            min_gap=min_gap,
            channel=channel,
        )

    def create_detector(
        self, sample_rate: int, *, threshold: float = 0.5, min_gap: float = 0.0
    ) -> Detector:
        """Return a detector for one stream of mono blocks at `sample_rate`."""
        from audiofew.detection.detector import Detector

        model, embedder = self.detection_model, self.detection_embedder
        return Detector(model, sample_rate, embedder, threshold=threshold, min_gap=min_gap)

    def _set_source(self, source: RecognizerState | Predictor) -> None:
        self._state, self._detection_model = None, None
        if isinstance(source, RecognizerState):
            self._state = source
            source = ExamplePredictor(source.embedder, source.enrollment, source.find_variant)
        self._predictor = source

    def _get_state(self) -> RecognizerState:
        if self._state is None:
            raise InputError(
                "A supervised run can only predict. For more, enroll with it as encoder."
            )
        return self._state

    def _load_detection_model(self) -> DetectionModel:
        state = self._get_state()
        if state.detection_state:
            from audiofew.detection.model import DetectionModel

            with report_corruption(state.path):
                return DetectionModel.from_state(*state.detection_state)
        from audiofew.detection.fitting import fit_detection_model

        excerpts = select_excerpts(state.get_examples(), state.example_embedder.mel)
        return fit_detection_model(excerpts, self.detection_embedder, state.enrollment.options.band)

    def _write(self, path: Path, overwrite: bool) -> None:
        state = self._get_state()
        if not overwrite:
            check_replaceable(path, self._file_version)
        if state.detection_state is None and state.enrollment.class_names:
            state.detection_state = self.detection_model.to_state()
        write_recognizer(path, state)
        self._file_version = FileVersion.read(path)
