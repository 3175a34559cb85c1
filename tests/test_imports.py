from graphlib import TopologicalSorter

import grimp


def test_no_module_imports_itself_by_any_path():
    """Imports in functions and under TYPE_CHECKING count. The CycleError names the modules."""
    graph = grimp.build_graph("agentd", "adapters", "ports", "states", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert "ports.turns" in imports["ports.scene"]
    TopologicalSorter(imports).prepare()
