"""The command line of a benchmark that has several parts."""

import argparse


def chosen(parts, description):
    """The parts that the command line names, or else all of them."""
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(by_name))
    return [by_name[name] for name in parser.parse_args().parts or by_name]
