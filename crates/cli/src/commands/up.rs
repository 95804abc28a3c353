use airlock_config::{Config, Role, Secret};
use airlock_stack::{Event, Service, Supervisor};
use serde_json::json;

use crate::context::Context;
use crate::exit::{Failure, Outcome, Status};
use crate::output::{Output, bad, dim, good, plain, warn};

pub(super) async fn run(context: &Context) -> Outcome {
    let (config, output) = (context.config()?, &context.output);
    require_set_up(&config)?;
    let stop = airlock_service::shutdown_on_signal()?;
    output.note("Starting Postgres, NATS and the five services ...");
    if let Some(started) =
        stop.run_until_cancelled(Supervisor::start(&config, context.config_path())).await
    {
        let mut supervisor = started?;
        let webhooks = supervisor.services().iter().find_map(Service::address);
        output.live(|page| {
            page.line([good("Airlock is up."), plain("Ctrl-C stops it.")]);
            if let Some(address) = webhooks {
                page.text(format!("Webhooks: http://{address}/webhook"));
            }
            page.text(format!("Logs: {}", config.paths.state.join("logs").display()));
        })?;
        stop.run_until_cancelled(supervisor.supervise(|event| tell(output, &event))).await;
        output.note("Letting the services finish ...");
        supervisor.shut_down().await;
    }
    output.result(&json!({ "stopped": true }), |page| page.text("Airlock has stopped."))?;
    Ok(Status::Fine)
}

fn require_set_up(config: &Config) -> Result<(), Failure> {
    let has_key = config.secrets(Role::Publisher).path(Secret::AppKey).exists();
    if config.github.app_id.is_none() || !has_key || config.grants.public_keys.is_empty() {
        return Err(Failure::bad_input("the App or a key is missing: run `airlock init` first"));
    }
    Ok(())
}

fn tell(output: &Output, event: &Event<'_>) {
    // A closed terminal is no reason to stop serving.
    _ = output.live(|page| match event {
        Event::Started { name, pid } => {
            page.line([dim(format!("{name} is running as process {pid}"))])
        }
        Event::Ended { name, status, log } => page.line([
            warn(format!("{name} ended ({status}), and will be started again.")),
            plain(format!("See {}", log.display())),
        ]),
        Event::NotStarted { error } => page.line([bad("Trying again soon:"), plain(error)]),
    });
}
