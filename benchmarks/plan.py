"""Every job, the most important first."""

from functools import partial

from jobs import Job
from measure import DATA_FILES, PEER_PYTHON
from settings import PEER_SETTINGS

from recsweep.algos.registry import MODELS, POLICIES

ROWS = {"small": 15_000, "1x": 912_705, "10x": 9_127_050}
EDGE_SHAPES = ("long", "catalogue", "dense")
SCHOOL = ("school-tenth", "school")
FILES = ("numbers.csv", "iso-dates.csv", "day-first.csv", "typed.parquet")
PUBLIC = ("goodbooks", "ml-100k", "ml-1m", "amazon-beauty", "coat")
MAIN_POLICIES = ("popularity", "item-knn", "bandit", "ppo", "hierarchical")
"""These run on every shape of log; the other policies run on the small one."""
ITEM_KNN, USER_KNN = PEER_SETTINGS
PEERS = {
    "popularity": ("RecTools", "Cornac", "LensKit"),
    ITEM_KNN: ("implicit", "RecBole", "LensKit"),
    USER_KNN: ("RecBole", "LensKit"),
    "ease": ("RecBole", "RecTools", "Cornac", "LensKit"),
    "fism": ("RecBole",),
    "lightgcn": ("RecBole",),
}
"""All of them run on ML-1M, and on the other inputs the first, which was the fastest there."""
COMPARED = {
    "small": PEERS,
    "1x": ("popularity", ITEM_KNN, "ease", "lightgcn"),
    "10x": ("popularity", ITEM_KNN),
    "long": ("popularity", ITEM_KNN, USER_KNN, "ease"),
    "catalogue": ("popularity", ITEM_KNN),
    "dense": ("popularity", ITEM_KNN, USER_KNN, "ease"),
}


class Plan:
    def __init__(self, out, data):
        self.inputs = out / "inputs"
        self.public, self.files = {}, {}
        for name in PUBLIC:
            exists = data and (data / DATA_FILES[name]).exists()
            self.public[name] = name if exists else f"{name}-like"
            self.files[name] = data / DATA_FILES[name] if exists else self.inputs / f"{name}.csv"

    def make_setup_jobs(self):
        """Return two lists of jobs: those that write synthetic logs, and those that make folds."""
        synthetic = [
            Job("inputs", label, "stand-in", "inputs:write_synthetic", (name, self.files[name]))
            for name, label in self.public.items()
            if label != name
        ]
        files = dict.fromkeys(["10x", "1x", "small", *EDGE_SHAPES, *SCHOOL])
        files[self.public["ml-1m"]] = self.files["ml-1m"]
        return synthetic, [
            Job("inputs", name, "folds", "inputs:prepare", (self.inputs / name, file))
            for name, file in files.items()
        ]

    def make_jobs(self):
        """Those that need both cores come first, so that no core waits for the other."""
        ml_1m = self.public["ml-1m"]
        jobs = [
            *self._plan_two_core_jobs(),
            *self._plan_training(),
            *self._plan_peers(ml_1m, PEERS, every_peer=False),
            *self._plan_reading(),
            *self._plan_models("10x", "1x"),
            *self._plan_catalogues(),
            *self._plan_interactive(),
            *self._plan_gridworld(),
            *self._plan_sweeps(),
            *(job for name, ids in COMPARED.items() for job in self._plan_peers(name, ids, False)),
            *self._plan_commands(),
            *self._plan_models("small", *EDGE_SHAPES),
            *self._plan_peers(ml_1m, PEERS, every_peer=True),
            self._plan_full_sasrec(),
        ]
        unique = {job.name: job for job in jobs}.values()
        # hrl is chrl without its categories, so it runs last and is the first to miss the deadline.
        return sorted(unique, key=lambda job: job.subject == "hrl")

    def _plan_two_core_jobs(self):
        options = {"cores": 2, "timeout": 240}
        yield Job("sweeps", "demo", "the default sweep", "sweeps:time_default", **options)
        yield Job("sweeps", "demo", "the first sweep", "sweeps:time_first", **options)
        grid = ("sweeps", "demo", "a grid of chrl", "sweeps:time_grid")
        yield Job(*grid, ("ours",), **options)
        yield Job(*grid, ("plain",), "plain Tune", **options)

    def _plan_sweeps(self):
        yield Job("sweeps", "demo", "a grid of chrl, one core", "sweeps:time_grid", ("ours",))
        for name, trials in (("1x", 100), ("10x", 1000)):
            yield Job("sweeps", name, "100 or 1,000 empty trials", "sweeps:time_trials", (trials,))
            subject = "7 trials of popularity"
            yield Job("sweeps", name, subject, "sweeps:time_data", (self.inputs / name,))

    def _plan_public_job(self, part, name, subject, function, *arguments, timeout=240):
        arguments = (self.files[name], *arguments)
        return Job(part, self.public[name], subject, function, arguments, timeout=timeout)

    def _plan_training(self):
        job = partial(self._plan_public_job, "training")
        for name in ("goodbooks", "ml-100k"):
            yield job(name, "NAIS training", "chrl:time_epoch")
        yield job("coat", "hierarchical training", "interactive:time_against_ppo")
        yield job("goodbooks", "CHRL at the paper's settings", "chrl:time_whole_run")
        for loss in ("softmax", "sampled-softmax"):
            for name, length in (("amazon-beauty", 50), ("ml-1m", 200)):
                yield job(name, f"SASRec training, {loss}", "sequential:time_epoch", length, loss)

    def _plan_full_sasrec(self):
        labels = ("training", "amazon-beauty", "SASRec with its defaults")
        return self._plan_public_job(*labels, "sequential:time_whole_run", timeout=1200)

    def _plan_gridworld(self):
        job = partial(self._plan_public_job, "gridworld")
        yield job("ml-100k", "Bimax mining", "gridworld:time_mining")
        yield job("ml-1m", "Q-learning, 30 by 30", "gridworld:time_learning")

    def _plan_catalogues(self):
        for name in ("small", *SCHOOL, "long", "dense"):
            for subject in ("item-knn", "hybrid"):
                call = "catalogues:time_in_python", (subject, self.inputs / name)
                yield Job("items", name, subject, *call, timeout=400)
        for name in ("small", *SCHOOL):
            for subject in ("item-knn", "hybrid"):
                call = "catalogues:time_commands", (subject, self.inputs / name)
                yield Job("commands", name, f"{subject} with items", *call, timeout=600)

    def _plan_interactive(self):
        for name in ("small", "1x", "10x", *EDGE_SHAPES):
            for subject in (*MAIN_POLICIES, *POLICIES) if name == "small" else MAIN_POLICIES:
                arguments = (subject, self.inputs / name)
                yield Job("interactive", name, subject, "interactive:time_policy", arguments)

    def _plan_reading(self):
        for name, rows in ROWS.items():
            for file in (*FILES, "sheet.xlsx") if name == "small" else FILES:
                arguments = (file, rows, name != "10x", name != "10x" or file == FILES[0])
                yield Job("reading", name, file, "reading:time_reading", arguments)

    def _plan_model(self, name, subject):
        arguments = (subject, self.inputs / name)
        timeout = 600 if name == "10x" and subject in ("sasrec", "gru4rec") else 150
        return Job("models", name, subject, "models:time_model", arguments, timeout=timeout)

    def _plan_models(self, *names):
        return [self._plan_model(name, model) for name in names for model in MODELS]

    def _plan_peers(self, name, subjects, every_peer):
        directory = self.inputs / name
        for subject in subjects:
            yield self._plan_model(name, subject)
            for peer in PEERS[subject][: None if every_peer else 1]:
                labels = ("peers", name, subject)
                if peer == "RecBole":
                    yield Job(*labels, "recbole_models:time_recbole", (subject, directory), peer)
                else:
                    arguments = (peer, subject.split(",")[0], directory)
                    yield Job(*labels, "classic:time_peer", arguments, peer, python=PEER_PYTHON)

    def _plan_commands(self):
        yield Job("commands", "none", "", "commands:time_help")
        every_command = [(name, ITEM_KNN) for name in ROWS] + [("small", "chrl-plus")]
        for name, subject in [*every_command, *(("small", model) for model in MODELS)]:
            function = "time_commands" if (name, subject) in every_command else "time_evaluate"
            arguments = (subject, self.inputs / name)
            yield Job("commands", name, subject, f"commands:{function}", arguments)
        for name in ("small", "1x"):
            for subject in ("bandit", "hierarchical"):
                arguments = (subject, self.inputs / name)
                yield Job("commands", name, subject, "commands:time_interactive", arguments)
