//! What every page has around it: the document, the navigation and the headers.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};

use super::view::parts::problems;
use super::view::text::{Visible, word};
use super::visit::Visit;
use super::{HOME, sign_in};
use crate::admin::{Error, Role};
use crate::platform::Reply;

const STYLE: &str =
    concat!(include_str!("style/base.css"), include_str!("style/parts.css"), include_str!("style/proposal.css"));
const MARK: &str = "M3 3v18M21 3v18M3 7h18M3 11h18M7 17q2.5-3 5 0t5 0";

/// An entry of the navigation.
#[derive(Clone, Copy, PartialEq)]
pub struct Section {
    pub title: &'static str,
    pub path: &'static str,
    /// Whether it is for those who may see the record.
    audited: bool,
}

impl Section {
    pub const OVERVIEW: Self = Self { title: "Overview", path: HOME, audited: false };
    pub const APPROVALS: Self = Self { title: "Approvals", path: "/console/approvals", audited: false };
    pub const AUDIT: Self = Self { title: "Audit", path: "/console/audit", audited: true };
    pub const KEYS: Self = Self { title: "Keys", path: "/console/keys", audited: true };
    pub const POLICY: Self = Self { title: "Policy", path: "/console/policy", audited: true };
    pub const DELIVERIES: Self = Self { title: "Deliveries", path: "/console/deliveries", audited: true };
    pub const CONSENTS: Self = Self { title: "Consents", path: "/console/consents", audited: true };

    const ALL: [Self; 7] =
        [Self::OVERVIEW, Self::APPROVALS, Self::AUDIT, Self::KEYS, Self::POLICY, Self::DELIVERIES, Self::CONSENTS];

    pub fn page(self, visit: &Visit, body: Markup) -> Reply {
        document(200, self.title, banner(Some(visit), Some(self)), body)
    }
}

/// A page with one short thing to say or ask.
pub fn dialog(visit: Option<&Visit>, status: u16, title: &str, body: Markup) -> Reply {
    document(status, title, banner(visit, None), html! { section.card.dialog { h1 { (title) } (body) } })
}

pub fn failure(visit: Option<&Visit>, error: &Error) -> Reply {
    let title = match error.status {
        403 => "Not allowed",
        404 => "Not found",
        500.. => "Something went wrong",
        _ => "That did not work",
    };
    let (path, onward) =
        if visit.is_some() { (HOME, "Go to the console") } else { (sign_in::PATH, "Sign in with a token") };
    dialog(visit, error.status, title, html! { (problems(error)) p { a href=(path) { (onward) } } })
}

/// After a form, so that reloading the page does not send it again.
pub fn redirect(to: &str) -> Reply {
    Reply::empty(303).headers([("location", to.into())])
}

pub fn security_headers() -> [(&'static str, String); 6] {
    let style = STANDARD.encode(Sha256::digest(STYLE));
    let sources = format!("default-src 'none'; style-src 'sha256-{style}'; img-src data:");
    [
        ("content-security-policy", format!("{sources}; form-action 'self'; base-uri 'none'; frame-ancestors 'none'")),
        ("x-frame-options", "DENY".into()),
        ("x-content-type-options", "nosniff".into()),
        // Under `no-referrer`, a browser would send a form with `Origin: null`.
        ("referrer-policy", "same-origin".into()),
        ("cross-origin-opener-policy", "same-origin".into()),
        ("cross-origin-resource-policy", "same-origin".into()),
    ]
}

fn document(status: u16, title: &str, banner: Markup, body: Markup) -> Reply {
    let icon = format!(
        "data:image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 24 24' fill='none' stroke='teal' stroke-width='2.5'><path d='{MARK}'/></svg>"
    );
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="robots" content="noindex";
                title { (title) " · Sluice" }
                link rel="icon" href=(icon);
                style { (PreEscaped(STYLE)) }
            }
            body { (banner) main { (body) } }
        }
    };
    Reply::text(status, "text/html; charset=utf-8", page.into_string())
}

fn banner(visit: Option<&Visit>, current: Option<Section>) -> Markup {
    html! {
        header.banner {
            a.brand href=(HOME) { svg viewBox="0 0 24 24" aria-hidden="true" { path d=(MARK) {} } "Sluice" }
            @if let Some(visit @ Visit { office, session, .. }) = visit {
                nav aria-label="Console" {
                    @for section in Section::ALL.iter().filter(|section| !section.audited || office.can(Role::Auditor)) {
                        a href=(section.path) aria-current=[(Some(*section) == current).then_some("page")] { (section.title) }
                    }
                }
                div.operator {
                    span { (Visible(&office.operator.name)) }
                    @let role = word(&office.operator.role);
                    @if role != office.operator.name { span.badge { (role) } }
                    @if session.is_some() { (visit.form("/console/sign-out", html! { button.quiet { "Sign out" } })) }
                }
            }
        }
    }
}
