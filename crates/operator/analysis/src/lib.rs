//! The commands that run a service's decisions on local files, with no deployment. They link the
//! services' own code, so that their answers cannot drift from production's.

pub mod check;
pub mod lint_workflows;
pub mod replay;
pub mod sanitize;
