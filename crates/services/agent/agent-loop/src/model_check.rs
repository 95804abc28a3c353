//! One short call to the model, for `airlock doctor`.

use airlock_domain::ErrorCode;
use airlock_llm::Conversation;
use airlock_proto::Fault;
use airlock_proto::v1::agent_operator_service_server::AgentOperatorService;
use airlock_proto::v1::{TryModelRequest, TryModelResponse};
use airlock_runtime::LiveConfig;
use tonic::{Request, Response, Status};

use crate::model::{self, Model};

pub(crate) struct Operator(pub(crate) LiveConfig);

#[tonic::async_trait]
impl AgentOperatorService for Operator {
    async fn try_model(
        &self,
        request: Request<TryModelRequest>,
    ) -> Result<Response<TryModelResponse>, Status> {
        let mut config = (*self.0.get()).clone();
        for model in config.model.iter_mut().chain(config.models.values_mut()) {
            // A person is waiting.
            model.retries = Some(0);
        }
        let refused = |message: String| Fault::refused(ErrorCode::ModelError, message);
        let mut model = Model::new(&config, &request.get_ref().model)
            .map_err(|error| refused(error.to_string()))?;
        let question = Conversation::new("This is a health check.", Vec::new(), "Say OK.");
        model.complete(&question).await.map_err(|error| refused(model::explain(&error).1))?;
        Ok(Response::new(TryModelResponse { model: model.identity() }))
    }
}
