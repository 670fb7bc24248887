"""The import graph, including imports inside functions and under TYPE_CHECKING."""

from graphlib import TopologicalSorter

import grimp


def test_no_modules_import_each_other_in_a_cycle():
    graph = grimp.build_graph("epicd", exclude_type_checking_imports=False, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert "epicd.daemon.cluster.node" in imports["epicd.daemon.app"]  # imported lazily, so the graph has those too
    TopologicalSorter(imports).prepare()  # raises a CycleError that lists the modules
