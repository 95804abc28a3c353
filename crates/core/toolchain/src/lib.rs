//! What Airlock knows of languages: which files make a folder a project, which of them decide its
//! dependencies, and whether an image still fits them. Nothing here does I/O.

mod project;
mod record;

pub use project::{Language, Project, is_dependency_file, projects};
pub use record::Record;
