/// Where a proposal is on its way to a pull request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, sqlx::Type, serde::Serialize, strum::Display)]
#[sqlx(type_name = "text", rename_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum ProposalState {
    /// It waits for an attempt, which is due at `due_at`.
    Ready,
    /// A replica is making an attempt, under a lease that ends at `due_at`.
    Publishing,
    /// It waits for a person, until `due_at`.
    Held,
    Published,
    Dropped,
}
