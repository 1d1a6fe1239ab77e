# /// script
# dependencies = ["nox", "torchmatrix @ git+https://git.example.com/torchmatrix.git@COMMIT"]
# ///
import nox

from torchmatrix.nox import add_sessions

add_sessions(stacks=["cpu", "cuda", "rocm", "xpu"], default=None)


@nox.session(python=False)
def docs(session: nox.Session) -> None:
    session.log("Your own sessions stay as they are.")
