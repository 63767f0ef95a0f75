"""A loopback server in place of the download sources, which misbehaves on request."""

import gzip
import json
import re
import threading
import time
import zlib
from collections import defaultdict, deque
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from urllib.parse import unquote

import h5py
import numpy as np
import pytest
from formats import allen_members, allen_phantom, save_zip

from cytoatlas.io.downloads import allen_api, client

API = "/api.brain-map.org"
RELEASE = "/download.alleninstitute.org/informatics-archive/current-release"
LABELS = f"{RELEASE}/mouse_annotation/P56_Mouse_gridAnnotation.zip"
ONTOLOGY = f"{API}/api/v2/structure_graph_download/1.json"
ALIASES = "/ftp.ncbi.nlm.nih.gov/gene/DATA/GENE_INFO/Mammalia/Mus_musculus.gene_info.gz"
LOOM = "/storage.googleapis.com/linnarsson-lab-loom/l5_all.agg.loom"
LISTING = re.compile(
    re.escape(
        f"{API}/api/v2/data/query.json?q=model::SectionDataSet,rma::criteria,[failed$eq'false'],"
        "products[id$eq1],plane_of_section[name$eq'coronal'],treatments[name$eq'ISH'],"
        "rma::include,genes,rma::options[num_rows$eqN][start_row$eqN][order$eq'id']"
    ).replace("eqN", r"eq(\d+)")
)


def grid_address(number):
    return f"{API}/grid_data/download/{number}?include=energy"


def zipped(members):
    return save_zip(BytesIO(), members).getvalue()


class Mirror(ThreadingHTTPServer):
    """Serves `files`, after using up the `faults` that are queued for an address."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files, self.faults, self.experiments = {}, defaultdict(deque), []
        self.log, self.ranges, self.ports = [], [], set()
        self.closing = threading.Event()

    def handle_error(self, *_):
        pass  # clients hang up

    def add_experiment(self, number, gene, data, entrez=None):
        genes = [{"acronym": gene, "entrez_id": entrez}] if gene else []
        self.experiments.append({"id": number, "genes": genes})
        if data is not None:
            self.files[grid_address(number)] = data

    def add_allen(self, count):
        """Serve a lopsided atlas. Return its labels, and its (voxels, genes) with NaN for gaps."""
        labels, columns = allen_phantom()[0], []
        regions = [{"id": n, "acronym": a, "name": a} for n, a in ((10, "CTX"), (614454277, "CB"))]
        self.files[LABELS] = zipped(allen_members(labels, "gridAnnotation"))
        self.files[ONTOLOGY] = json.dumps({"msg": regions}).encode()
        self.files[ALIASES] = gzip.compress(b"GeneID\tSymbol\tSynonyms\n101\tNew1\tGene1\n")
        for gene in range(count):
            energy = allen_phantom(gene)[1]
            self.add_experiment(gene + 1, f"Gene{gene}", zipped(allen_members(energy)), 100 + gene)
            columns.append(np.where(energy == -1, np.nan, energy)[labels > 0])
        return labels, np.array(columns).T

    def add_loom(self, means, genes, **clusters):
        with h5py.File(buffer := BytesIO(), "w") as loom:
            loom["matrix"] = means
            for group, columns in {"row_attrs": genes, "col_attrs": clusters}.items():
                for name, values in columns.items():
                    column = np.array(values)
                    loom[f"{group}/{name}"] = (
                        column.astype("S") if column.dtype.kind == "U" else column
                    )
        self.files[LOOM] = buffer.getvalue()

    def content(self, address):
        if not (asked := LISTING.fullmatch(address)):
            return self.files.get(address)
        count, start = map(int, asked.groups())
        rows = self.experiments[start : start + min(count, 5)]  # fewer than were asked for
        return json.dumps(
            {"success": True, "total_rows": len(self.experiments), "msg": rows}
        ).encode()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        mirror, address = self.server, unquote(self.path)
        mirror.log.append((address, time.monotonic()))
        mirror.ports.add(self.client_address[1])
        queue = mirror.faults["listing" if LISTING.fullmatch(address) else address]
        fault, data = queue.popleft() if queue else None, mirror.content(address)
        if isinstance(fault, bytes):
            data = fault
        if isinstance(fault, int) or data is None:
            return self.answer(fault or 404, b"", {})
        if fault == "slow down":
            return self.answer(429, b"", {"Retry-After": "1"})
        status, headers = 200, {"ETag": f'"{zlib.crc32(data)}"'}
        if self.headers["Range"] and self.headers["If-Range"] == headers["ETag"]:
            mirror.ranges.append(start := int(self.headers["Range"][6:-1]))
            status, data = 206 if start < len(data) else 416, data[start:]
        broken = fault in ("drop", "stall")
        self.answer(status, data, headers, len(data) // 2 if broken else None)
        if fault == "stall":
            mirror.closing.wait(10)
        self.close_connection = broken
        return None

    def answer(self, status, data, headers, sent=None):
        self.send_response(status)
        for key, value in (headers | {"Content-Length": len(data)}).items():
            self.send_header(key, value)
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(data[:sent])


@contextmanager
def serving():
    with Mirror() as mirror, pytest.MonkeyPatch.context() as patch:
        patch.setenv("CYTOATLAS_MIRROR", f"http://127.0.0.1:{mirror.server_port}")
        patch.setattr(client, "PAUSES", (0.001, 0.002, 0.004, 0.008))
        patch.setattr(allen_api, "PAGE_ROWS", 7)
        thread = threading.Thread(target=mirror.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield mirror
        finally:
            mirror.closing.set()
            mirror.shutdown()
            thread.join()
