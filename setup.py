"""Install projects/ and configs/ inside the package. The metadata is in pyproject.toml."""

from setuptools import find_namespace_packages, setup

FOLDERS = {
    "maskwright": "maskwright",
    "maskwright.projects": "projects",
    "maskwright.configs": "configs",
}

packages = list(FOLDERS)
for package, folder in FOLDERS.items():
    found = find_namespace_packages(folder, exclude=["*__pycache__"])
    packages += [f"{package}.{name}" for name in found]

setup(
    packages=packages,
    package_dir=FOLDERS,
    package_data={"": ["*.css", "*.html", "*.js", "*.png", "*.svg", "*.yaml", "py.typed"]},
)
