//! All that publisher says on GitHub. Pure functions from facts to Markdown.
