"""With this folder on PYTHONPATH, a process says whenever Numba compiles."""

from numba.core import event


class Teller(event.Listener):
    def on_start(self, compiling):
        print("Numba compiles", compiling.data["qualname"], flush=True)

    def on_end(self, _):
        pass


event.register("numba:run_pass", Teller())
