"""`python -m loopfix`."""

from loopfix.cli import main

if __name__ == "__main__":
    main()
