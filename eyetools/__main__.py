"""`python -m eyetools`, which is also how torchrun starts it."""

from eyetools.cli import main

if __name__ == "__main__":
    main(prog_name="eyetools")
