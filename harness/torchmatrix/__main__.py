import sys

from torchmatrix._cli.main import main

sys.exit(main())
