"""Prints the options that make uv install what pyproject.toml says the tests need."""

import tomllib

FOR_TESTS = ("dev", "test", "testing", "tests")


def main() -> None:
    with open("pyproject.toml", "rb") as file:
        document = tomllib.load(file)
    project = document.get("project")
    # Dynamic dependencies are known only to the project's own build script.
    if project and "dependencies" not in project.get("dynamic", []):
        print("--requirement pyproject.toml")
        for extra in FOR_TESTS:
            if extra in project.get("optional-dependencies", {}):
                print("--extra", extra)
    for group in FOR_TESTS:
        if group in document.get("dependency-groups", {}):
            print("--group", group)


if __name__ == "__main__":
    main()
