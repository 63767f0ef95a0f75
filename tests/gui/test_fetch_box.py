from qtpy.QtCore import QThreadPool

from cytoatlas.gui.fetch_box import FetchBox
from cytoatlas.gui.jobs import JobBar
from cytoatlas.io.downloads.allen import is_fetched
from cytoatlas.workspace.model import Workspace


def test_it_asks_first_and_shows_what_came_of_it(qtbot, mirror):
    jobs, names = JobBar(Workspace()), []
    box = FetchBox(jobs)
    for widget in (jobs, box):
        qtbot.addWidget(widget)
    box.fetched.connect(names.append)
    box.show()
    box.ask_button.click()
    assert box.terms.isVisible()
    assert all(part in box.terms.text() for part in ("1.7 GB", "terms-of-use"))
    box.decline_button.click()
    assert (box.terms.isVisible(), mirror.log) == (False, [])

    def download():
        box.ask_button.click()
        box.accept_button.click()
        assert not box.isEnabled()
        qtbot.waitUntil(box.isEnabled, timeout=30_000)
        return jobs.message.text()

    mirror.faults["listing"] += [503] * 5
    assert "503" in download()
    assert (names, box.ask_button.text()) == ([], "Download…")
    mirror.add_allen(3)
    assert "is ready" in download()
    assert (names, is_fetched(), box.ask_button.text()) == (["allen"], True, "Downloaded…")
    assert QThreadPool.globalInstance().waitForDone(20_000)
