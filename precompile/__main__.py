import sys

from precompile.build import main

sys.exit(main())
