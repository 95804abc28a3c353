//! Dependencies that only a build script knows.

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Discovered {}

impl Discovered {
    pub fn parse(_output: &str) -> Self {
        Self {}
    }
}
