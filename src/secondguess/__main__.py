import sys

from secondguess.cli.parser import main

if __name__ == "__main__":
    sys.exit(main())
