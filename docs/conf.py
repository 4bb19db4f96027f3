"""Sphinx's settings for the manual. `make docs` builds it."""

import streameval

project = "streameval"
release = streameval.__version__

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["examples"]
myst_heading_anchors = 4

autodoc_member_order = "bysource"
autodoc_typehints = "none"
autodoc_mock_imports = ["torch", "lightning", "transformers", "dask", "distributed", "pyspark"]
default_role = "literal"
napoleon_numpy_docstring = False
napoleon_use_ivar = True
toc_object_entries_show_parents = "hide"
python_maximum_signature_line_length = 100

smartquotes = False  # Quoted values in docstrings are for copying into code.
html_theme = "furo"
html_title = f"streameval {release}"
html_show_copyright = False
html_copy_source = False
