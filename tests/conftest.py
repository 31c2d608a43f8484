def pytest_terminal_summary(terminalreporter):
    """Says once how to get each missing program, however many tests need it."""
    for reason in sorted({report.longrepr[2] for report in terminalreporter.stats.get("skipped", [])}):
        terminalreporter.write_line(reason)


def pytest_collection_modifyitems(items):
    """Start the rig's long files first, so that no worker is left with one at the end."""
    items.sort(key=lambda item: item.path.parent.name != "rig")
