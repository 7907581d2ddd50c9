"""An entry for `accelerate launch`. Without an __init__.py, this folder hides no package."""

from belcb.launch import main

if __name__ == "__main__":
    main()
