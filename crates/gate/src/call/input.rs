//! An upstream's requests for input on a read, relayed between any two eras.

use serde_json::Value;
use sluice_core::json::Object;
use sluice_core::protocol::upstream::InputRequired;
use sluice_core::protocol::{Answer, Era};
use sluice_core::refusal::{Code, Refusal};
use sluice_screen::{Kind, Rules};

use super::Call;
use super::converse::{Manner, cancelled, too_large};
use crate::line::INPUT_PATIENCE;
use crate::request_id;

impl Call<'_> {
    /// The manner of a read, with the input that a 2026-07-28 client has come back with.
    pub(super) fn reading(&self) -> Result<Manner, Refusal> {
        let sent = |name| self.request.params.get(name).filter(|_| self.at.client.era == Era::Stateless);
        let mut input =
            Object::from_iter(sent("inputResponses").map(|responses| ("inputResponses".into(), responses.clone())));
        if let Some(sealed) = sent("requestState") {
            let invalid = || {
                Code::InvalidParams.because(
                    "This requestState has expired, or was not issued for this call. Start the call again without it.",
                )
            };
            let state =
                sealed.as_str().and_then(|sealed| self.at.subject.open(self.gate, sealed)).ok_or_else(invalid)?;
            let kept: Option<String> =
                self.gate.account(|account| account.note(&state_note(&state.question)))?.ok_or_else(invalid)?;
            input.extend(kept.map(|kept| ("requestState".into(), kept.into())));
        }
        Ok(Manner::Read(input))
    }

    /// Hands a 2026-07-28 upstream's question to a client of the same era, which will call again.
    pub(super) fn pass_question(&mut self, asked: InputRequired, rules: &Rules) -> Result<Answer, Refusal> {
        let mut requests = Vec::new();
        for (key, request) in &asked.input_requests {
            let method = self
                .at
                .client
                .can_answer(&request.method)
                .filter(|_| self.screen.label(key) == *key)
                .ok_or_else(input_refused)?;
            requests.push((
                key.clone(),
                method,
                self.screen.message(rules, &request.params(), Kind::InputRequest).map_err(too_large)?,
            ));
        }
        let question = request_id(&*self.gate.host);
        self.gate.account(|account| {
            account.keep_note(&state_note(&question), &asked.request_state, self.now() + INPUT_PATIENCE)
        })?;
        Ok(Answer::input_required(&requests, &self.at.subject.seal(self.gate, &question, false)))
    }

    /// Puts a 2026-07-28 upstream's questions to an older client. Returns what to call again with.
    pub(super) async fn gather_input(&mut self, asked: InputRequired, rules: &Rules) -> Result<Object, Refusal> {
        let mut responses = Object::new();
        for (key, request) in asked.input_requests {
            let method = self.at.client.can_answer(&request.method).ok_or_else(input_refused)?;
            responses.insert(key, self.ask(method, &request.params(), rules).await?.map_err(|_| input_refused())?);
        }
        self.recheck(false, |_| Ok(()))?;
        let state = asked.request_state.map(|state| ("requestState".into(), state.into()));
        Ok([("inputResponses".into(), responses.into())].into_iter().chain(state).collect())
    }

    pub(super) async fn ask(
        &mut self,
        method: &'static str,
        params: &str,
        rules: &Rules,
    ) -> Result<Result<Value, Value>, Refusal> {
        let params = self.screen.message(rules, params, Kind::InputRequest).map_err(too_large)?;
        self.line.ask(method, params).await.ok_or_else(cancelled)
    }
}

pub(super) fn input_refused() -> Refusal {
    Code::InputRefused.because("The upstream asked for further input, which is passed on only for reads, and only to a client that can give it. Put what it needs in the arguments, or tell the user.")
}

fn state_note(question: &str) -> String {
    format!("state/{question}")
}
