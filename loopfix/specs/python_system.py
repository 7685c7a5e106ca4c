"""The standard library's calls that reach files, the environment, the clock or the terminal."""

from loopfix.facts.shared import Shared
from loopfix.specs.effects import ENVIRONMENT, FILE_WRITER, FILES, LOGGER, OUTPUT, OUTSIDE, PATHS
from loopfix.specs.record import Gives, Row, Spec

# `os.environ` is also read as an object, and by TensorFlow as it starts.
_EXPORTS = ENVIRONMENT | {Shared.OBJECTS, Shared.RUNTIME}
_LEVELS = "debug info warning error exception log"
_FILE = "io.TextIOWrapper"  # for every open file
_PARSER = "argparse.ArgumentParser"
_MOMENT = "datetime.datetime"
_CLOCK = Spec(Gives.NUMBER, reads=OUTSIDE, varies=True)
_TEMPORARY = Spec(Gives.PASSIVE_BLOCK, reads=PATHS, writes=FILES, varies=True)
# What leads from a name to a module, or runs one. Each ends in a dot, to be used as a prefix.
MODULE_FINDERS = (
    *("sys.modules.", "__main__.", "importlib.import_module.", "importlib.reload."),
    *("unittest.mock.patch.", "mock.patch."),
)

ROWS: list[Row] = [
    (LOGGER._replace(changes=("file",)), "builtins", "print"),
    (LOGGER._replace(changes=("stream",)), "pprint", "pprint"),
    (Spec(Gives.NUMBER, writes=OUTPUT), "sys.stdout sys.stderr", "write"),
    (LOGGER, "sys.stdout sys.stderr", "flush"),
    (
        Spec(Gives.PASSIVE_BLOCK, reads=PATHS, writes=FILES, kind=_FILE, calls=("opener",)),
        "builtins io",
        "open",
    ),
    (Spec(Gives.DATA, reads=FILES, changes=("self",)), _FILE, "read readline readlines"),
    (Spec(Gives.NUMBER, writes=FILES, changes=("self",)), _FILE, "write seek"),
    (Spec(Gives.NOTHING, writes=FILES, changes=("self",)), _FILE, "writelines flush close"),
    (Spec(Gives.TEXT), "os.path", "join basename dirname normpath"),
    (Spec(Gives.DATA), "os.path", "split splitext isabs"),
    (Spec(Gives.TEXT, reads=ENVIRONMENT), "os.path", "abspath relpath expanduser expandvars"),
    (Spec(Gives.TEXT, reads=PATHS), "os.path", "realpath"),
    (Spec(Gives.DATA, reads=PATHS), "os.path", "exists isfile isdir islink getsize getmtime"),
    (Spec(Gives.TEXT, reads=ENVIRONMENT), "os", "getcwd"),
    (Spec(Gives.DATA, reads=ENVIRONMENT), "os", "getenv cpu_count getpid"),
    (Spec(Gives.NOTHING, reads=PATHS, writes=ENVIRONMENT), "os", "chdir"),
    (Spec(Gives.DATA, reads=PATHS), "os", "listdir"),
    (FILE_WRITER, "os", "makedirs mkdir remove unlink rmdir rename replace"),
    (Spec(Gives.DATA, reads=ENVIRONMENT), "os.environ", "get copy"),
    (Spec(Gives.DATA, reads=ENVIRONMENT, writes=_EXPORTS), "os.environ", "setdefault pop"),
    (Spec(Gives.NOTHING, writes=_EXPORTS), "os.environ", "update"),
    (Spec(Gives.DATA, reads=PATHS), "glob", "glob"),
    (FILE_WRITER._replace(gives=Gives.DATA), "shutil", "copy copyfile"),
    (FILE_WRITER._replace(calls=("onerror", "onexc")), "shutil", "rmtree"),
    (_TEMPORARY, "tempfile", "TemporaryDirectory TemporaryFile NamedTemporaryFile"),
    (_TEMPORARY._replace(gives=Gives.TEXT), "tempfile", "mkdtemp"),
    (Spec(Gives.TEXT, reads=PATHS), "tempfile", "gettempdir"),
    (_CLOCK, "time", "time time_ns perf_counter monotonic process_time"),
    (_CLOCK, "timeit", "default_timer"),
    (_CLOCK._replace(gives=Gives.TEXT), "time", "strftime ctime asctime"),
    (_CLOCK._replace(gives=Gives.DATA), "time", "localtime gmtime"),
    (Spec(Gives.NOTHING, writes=OUTSIDE), "time", "sleep"),
    (_CLOCK._replace(gives=Gives.OBJECT, kind=_MOMENT), _MOMENT, "now today"),
    (Spec(Gives.OBJECT, kind=_MOMENT), "datetime", "datetime"),
    (Spec(Gives.TEXT), _MOMENT, "strftime isoformat"),
    (Spec(Gives.OBJECT, kind="datetime.timedelta"), "datetime", "timedelta"),
    (Spec(Gives.NUMBER), "datetime.timedelta", "total_seconds"),
    (LOGGER, "logging logging.Logger", f"{_LEVELS} critical"),
    (LOGGER, "absl.logging", f"{_LEVELS} vlog set_verbosity"),
    (Spec(Gives.OBJECT, kind="logging.Logger"), "logging", "getLogger"),
    (Spec(Gives.NOTHING, reads=PATHS, writes=OUTPUT), "logging", "basicConfig"),
    (Spec(Gives.NOTHING, writes=OUTSIDE, changes=("self",)), "logging.Logger", "setLevel"),
    (LOGGER, "warnings", "warn filterwarnings simplefilter"),
    (Spec(Gives.PASSIVE_BLOCK), "warnings", "catch_warnings"),
    (
        Spec(Gives.OBJECT, reads=ENVIRONMENT, kind=_PARSER, calls=("formatter_class",)),
        "argparse",
        "ArgumentParser",
    ),
    (Spec(Gives.OBJECT), "argparse", "Namespace"),
    (Spec(Gives.OBJECT, changes=("self",), calls=("type", "action")), _PARSER, "add_argument"),
    (Spec(Gives.NOTHING, changes=("self",)), _PARSER, "set_defaults"),
    (
        Spec(Gives.OBJECT, reads=PATHS, writes=OUTSIDE, changes=("namespace",)),
        _PARSER,
        "parse_args parse_known_args",
    ),
]
