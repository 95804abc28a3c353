use airlock_command::context::Context;
use airlock_command::exit::{Outcome, Status};
use airlock_config::{Role, Secret};
use airlock_local::provision::{self, AuditKeys};
use serde_json::json;

pub fn run(context: &Context) -> Outcome {
    let config = context.config()?;
    let AuditKeys { encrypt_to, signer } = provision::audit_keys(&config.paths.secrets)?;
    let mut signers = config.audit.signers.clone();
    if !signers.contains(&signer) {
        signers.push(signer);
    }
    context.output.note(format!(
        "Put this in {}. Keep a copy of {}: nothing else opens the log's details.",
        context.config_path().display(),
        config.secrets(Role::Operator).path(Secret::AuditDetailsKey).display(),
    ));
    context.output.result(&json!({"encrypt_to": encrypt_to, "signers": signers}), |page| {
        let signers = json!(signers);
        page.text(format!("[audit]\nencrypt_to = \"{encrypt_to}\"\nsigners = {signers}"));
    })?;
    Ok(Status::Fine)
}
