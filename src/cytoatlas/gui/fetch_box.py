"""Download the Allen atlas or a ready panel, after showing its size and terms."""

from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QPushButton, QWidget

from cytoatlas.gui.jobs import JobBar
from cytoatlas.gui.parts import choice_box, plain_label, row, stack
from cytoatlas.io.downloads.catalogue import OFFERS


class FetchBox(QWidget):
    """One row, which opens to ask. `fetched` carries the name, such as "allen" or "zeisel"."""

    fetched = Signal(str)

    def __init__(self, jobs: JobBar) -> None:
        super().__init__()
        self._jobs = jobs
        self.choice = choice_box("Public data, which is downloaded once and then works offline")
        for name, offer in OFFERS.items():
            self.choice.addItem(offer.title, name)
            self.choice.setItemData(
                self.choice.count() - 1, offer.size, Qt.ItemDataRole.ToolTipRole
            )
        self.ask_button = QPushButton()
        self.ask_button.setToolTip("Show the size and the terms. Nothing is downloaded yet")
        self.terms = plain_label()
        self.accept_button, self.decline_button = QPushButton(), QPushButton("Not now")
        self.accept_button.setToolTip("A download that is cancelled resumes where it stopped")
        self.decline_button.setToolTip("Download nothing")
        self._question = QWidget()
        stack(self._question, self.terms, row(self.accept_button, self.decline_button))
        stack(self, row(self.choice, self.ask_button), self._question)

        self.choice.currentIndexChanged.connect(self._close_question)
        self.ask_button.clicked.connect(self._ask)
        self.decline_button.clicked.connect(self._close_question)
        self.accept_button.clicked.connect(self._download)
        jobs.busy_changed.connect(self.setDisabled)
        self._close_question()

    def ask(self, name: str) -> None:
        """Open the question for one of the catalogue's names."""
        self.choice.setCurrentIndex(self.choice.findData(name))
        self._ask()

    def _ask(self) -> None:
        offer = OFFERS[self.choice.currentData()]
        self.terms.setText(offer.describe())
        self.accept_button.setText("Use it" if offer.is_fetched() else "Accept and download")
        self._question.show()

    def _close_question(self) -> None:
        self._question.hide()
        is_fetched = OFFERS[self.choice.currentData()].is_fetched()
        self.ask_button.setText("Downloaded…" if is_fetched else "Download…")

    def _download(self) -> None:
        name = self.choice.currentData()

        def take(lines: list[str]) -> str:
            self._close_question()
            self.fetched.emit(name)
            return "\n".join(lines)

        self._close_question()
        self._jobs.start(OFFERS[name].fetch, take)
