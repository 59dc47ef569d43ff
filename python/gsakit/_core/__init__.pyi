# The extension reads a struct's fields by name, from any object that has them: the stubs give
# those as protocols. It returns a struct as a dict.

from . import counts as counts
from . import gsea as gsea
from . import gsva as gsva
from . import linalg as linalg
from . import mgsa as mgsa
from . import mrema as mrema
from . import names as names
from . import normal as normal
from . import packed as packed
from . import reconstruction as reconstruction
from . import summaries as summaries
from . import sums as sums
from . import text as text
from . import vam as vam

__version__: str
