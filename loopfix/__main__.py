"""`python -m loopfix`."""

from loopfix.frontends.cli import main

if __name__ == "__main__":
    main()
