//! The two gRPC services. Each method only hands its request on.

use airlock_proto::v1::publisher_operator_service_server::{
    PublisherOperatorService, PublisherOperatorServiceServer,
};
use airlock_proto::v1::publisher_service_server::{PublisherService, PublisherServiceServer};
use airlock_proto::{MAX_MESSAGE_BYTES, v1};
use futures::stream::BoxStream;
use tonic::service::Routes;
use tonic::{Request, Response, Status};

use crate::context::Context;

type Answer<T> = Result<Response<T>, Status>;

pub(crate) fn routes(cx: &Context) -> Routes {
    let services = PublisherServiceServer::new(cx.clone());
    let operator = PublisherOperatorServiceServer::new(cx.clone());
    Routes::new(services.max_decoding_message_size(MAX_MESSAGE_BYTES))
        .add_service(operator.max_decoding_message_size(MAX_MESSAGE_BYTES))
}

#[tonic::async_trait]
impl PublisherService for Context {
    type SourceStream = BoxStream<'static, Result<v1::SourceResponse, Status>>;

    async fn confirm(&self, request: Request<v1::ConfirmRequest>) -> Answer<v1::ConfirmResponse> {
        Ok(Response::new(crate::confirm::confirm(self, request.into_inner()).await?))
    }

    async fn read_thread(
        &self,
        request: Request<v1::ReadThreadRequest>,
    ) -> Answer<v1::ReadThreadResponse> {
        Ok(Response::new(crate::reading::thread(self, request.into_inner()).await?))
    }

    async fn read_pull_request(
        &self,
        request: Request<v1::ReadPullRequestRequest>,
    ) -> Answer<v1::ReadPullRequestResponse> {
        Ok(Response::new(crate::reading::pull_request(self, request.into_inner()).await?))
    }

    async fn report(&self, request: Request<v1::ReportRequest>) -> Answer<v1::ReportResponse> {
        Ok(Response::new(crate::report::store(self, request.into_inner()).await?))
    }

    async fn prepare(&self, _: Request<v1::PrepareRequest>) -> Answer<v1::PrepareResponse> {
        Err(Status::unimplemented("Prepare"))
    }

    async fn pass_on_decision(
        &self,
        _: Request<v1::PassOnDecisionRequest>,
    ) -> Answer<v1::PassOnDecisionResponse> {
        Err(Status::unimplemented("PassOnDecision"))
    }

    async fn source(&self, _: Request<v1::SourceRequest>) -> Answer<Self::SourceStream> {
        Err(Status::unimplemented("Source"))
    }

    async fn check(&self, _: Request<v1::CheckRequest>) -> Answer<v1::CheckResponse> {
        Err(Status::unimplemented("Check"))
    }

    async fn submit(&self, _: Request<v1::SubmitRequest>) -> Answer<v1::SubmitResponse> {
        Err(Status::unimplemented("Submit"))
    }
}

#[tonic::async_trait]
impl PublisherOperatorService for Context {
    type HistoryStream = BoxStream<'static, Result<v1::HistoryResponse, Status>>;

    async fn decide_proposal(
        &self,
        _: Request<v1::DecideProposalRequest>,
    ) -> Answer<v1::DecideProposalResponse> {
        Err(Status::unimplemented("DecideProposal"))
    }

    async fn purge(&self, _: Request<v1::PurgeRequest>) -> Answer<v1::PurgeResponse> {
        Err(Status::unimplemented("Purge"))
    }

    async fn history(&self, request: Request<v1::HistoryRequest>) -> Answer<Self::HistoryStream> {
        Ok(Response::new(crate::intake::history(self, request.into_inner())?))
    }
}
