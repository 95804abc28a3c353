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
        // Gate asks after each review.
        if let Some(thread) = request.get_ref().thread.clone() {
            crate::second_person::refresh(self, thread.try_into()?).await?;
        }
        Ok(Response::new(crate::reading::pull_request(self, request.into_inner()).await?))
    }

    async fn read_checks(
        &self,
        request: Request<v1::ReadChecksRequest>,
    ) -> Answer<v1::ReadChecksResponse> {
        Ok(Response::new(crate::checks::read(self, request.into_inner()).await?))
    }

    async fn report(&self, request: Request<v1::ReportRequest>) -> Answer<v1::ReportResponse> {
        Ok(Response::new(crate::report::store(self, request.into_inner()).await?))
    }

    async fn prepare(&self, request: Request<v1::PrepareRequest>) -> Answer<v1::PrepareResponse> {
        Ok(Response::new(crate::prepare::prepare(self, request.into_inner()).await?))
    }

    async fn pass_on_decision(
        &self,
        request: Request<v1::PassOnDecisionRequest>,
    ) -> Answer<v1::PassOnDecisionResponse> {
        Ok(Response::new(crate::holds::pass_on_decision(self, request.into_inner()).await?))
    }

    async fn source(&self, request: Request<v1::SourceRequest>) -> Answer<Self::SourceStream> {
        Ok(Response::new(crate::source::source(self, request.into_inner()).await?))
    }

    async fn check(&self, request: Request<v1::CheckRequest>) -> Answer<v1::CheckResponse> {
        Ok(Response::new(crate::submit::check(self, request.into_inner()).await?))
    }

    async fn submit(&self, request: Request<v1::SubmitRequest>) -> Answer<v1::SubmitResponse> {
        Ok(Response::new(crate::submit::submit(self, request.into_inner()).await?))
    }
}

#[tonic::async_trait]
impl PublisherOperatorService for Context {
    type HistoryStream = BoxStream<'static, Result<v1::HistoryResponse, Status>>;

    async fn decide_proposal(
        &self,
        request: Request<v1::DecideProposalRequest>,
    ) -> Answer<v1::DecideProposalResponse> {
        Ok(Response::new(crate::holds::decide_proposal(self, request.into_inner()).await?))
    }

    async fn doctor(&self, _: Request<v1::DoctorRequest>) -> Answer<v1::DoctorResponse> {
        let config = self.config.get();
        Ok(Response::new(crate::doctor::doctor(&self.app, &self.mirror, &config).await))
    }

    async fn probe_repository(
        &self,
        request: Request<v1::ProbeRepositoryRequest>,
    ) -> Answer<v1::ProbeRepositoryResponse> {
        Ok(Response::new(crate::probe::probe(self, request.into_inner()).await?))
    }

    async fn purge(&self, request: Request<v1::PurgeRequest>) -> Answer<v1::PurgeResponse> {
        Ok(Response::new(crate::purge::purge(self, request.into_inner()).await?))
    }

    async fn history(&self, request: Request<v1::HistoryRequest>) -> Answer<Self::HistoryStream> {
        Ok(Response::new(crate::intake::history(self, request.into_inner())?))
    }
}
