//! Someone at the console, who follows no redirect and runs no script.

use remit_service::insight::text::encode;

use crate::shared::served::*;
use crate::support::*;

#[derive(Clone)]
pub struct Visitor {
    pub url: String,
    pub cookie: String,
    /// What the session's forms carry.
    pub seal: String,
}

/// Each piece of `text` that lies between `start` and `end`.
pub fn between<'a>(text: &'a str, start: &'a str, end: &'a str) -> impl Iterator<Item = &'a str> {
    text.split(start).skip(1).filter_map(move |rest| Some(rest.split_once(end)?.0))
}

/// What a person reads in `html`, with single spaces.
pub fn words(html: &str) -> String {
    let text: Vec<_> = html.split('<').filter_map(|piece| Some(piece.split_once('>')?.1)).collect();
    let text = text.join(" ").split_whitespace().collect::<Vec<_>>().join(" ");
    let escapes = [("&#60;", "<"), ("&#62;", ">"), ("&#34;", "\""), ("&#39;", "'"), ("&#38;", "&")];
    escapes.into_iter().fold(text, |text, (escape, plain)| text.replace(escape, plain))
}

impl Visitor {
    pub fn stranger(node: &Node) -> Self {
        Self { url: node.url.clone(), cookie: String::new(), seal: String::new() }
    }

    pub fn new(node: &Node, token: &str) -> Self {
        let mut visitor = Self::stranger(node);
        let welcome = visitor.submit("/sign-in", &[("token", token)]);
        assert_eq!(welcome.status, 303, "{}", welcome.text);
        visitor.cookie = welcome.headers["set-cookie"].to_str().unwrap().split(';').next().unwrap().into();
        let home = visitor.get("/");
        let home = if home.status == 303 { visitor.get(home.location()) } else { home };
        visitor.seal = between(&home.text, r#"name="csrf" value=""#, "\"").next().unwrap().into();
        visitor
    }

    /// A member of `acme`, named for their role.
    pub fn with_role(served: &Served, role: &str) -> Self {
        Self::new(served, &served.token("acme", role, role))
    }

    /// Sends `request`, such as `GET /`, with `fields` and no more.
    pub fn send(&self, request: &str, headers: &[(&str, &str)], fields: &[(&str, &str)]) -> Answer {
        let (method, path) = request.split_once(' ').unwrap();
        let client =
            reqwest::Client::builder().tls_certs_only([]).no_proxy().redirect(reqwest::redirect::Policy::none());
        let mut request = client.build().unwrap().request(method.parse().unwrap(), format!("{}{path}", self.url));
        let own = [("cookie", &*self.cookie), ("content-type", "application/x-www-form-urlencoded")];
        for (name, value) in own.iter().chain(headers) {
            request = request.header(*name, *value);
        }
        let fields = fields.iter().map(|(name, value)| format!("{name}={}", encode(value)));
        block_on(async {
            let response = request.body(fields.collect::<Vec<_>>().join("&")).send().await.unwrap();
            let (status, headers) = (response.status().as_u16(), response.headers().clone());
            Answer { status, headers, text: response.text().await.unwrap() }
        })
    }

    pub fn get(&self, path: &str) -> Answer {
        self.send(&format!("GET {path}"), &[], &[])
    }

    /// Sends a form as one of the session's own pages would.
    pub fn submit(&self, path: &str, fields: &[(&str, &str)]) -> Answer {
        self.send(&format!("POST {path}"), &[], &[&[("csrf", &*self.seal)], fields].concat())
    }

    /// A page of `acme`, once the work behind it has caught up.
    #[track_caller]
    pub fn html(&self, path: &str) -> String {
        let mut html = String::new();
        until(|| {
            let page = self.get(&format!("/p/acme{}", path.trim_start_matches("/p/acme")));
            assert_eq!(page.status, 200, "{path}: {}", words(&page.text));
            html = page.text;
            !html.contains("still being counted") && !html.contains("Checking the chain")
        });
        html
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        words(&self.html(path))
    }

    /// Sends a form of `acme`, which must be taken, and reads the page that it leads to.
    #[track_caller]
    pub fn act(&self, path: &str, fields: &[(&str, &str)]) -> String {
        self.read(self.submit(&format!("/p/acme{path}"), fields).location())
    }

    /// Every page of `acme` that links lead to, with its address.
    pub fn crawl(&self) -> Vec<(String, String)> {
        let (mut left, mut pages) = (vec!["/p/acme/runs".to_owned()], Vec::<(String, String)>::new());
        while let Some(address) = left.pop() {
            if pages.iter().all(|(seen, _)| *seen != address) {
                let html = self.html(&address);
                let links =
                    between(&html, "href=\"", "\"").filter(|link| link.starts_with("/p/") && !link.contains("?to="));
                left.extend(links.map(|link| link.replace("&#38;", "&").split('#').next().unwrap().into()));
                pages.push((address, html));
            }
        }
        pages
    }
}

impl Answer {
    #[track_caller]
    pub fn location(&self) -> &str {
        assert_eq!(self.status, 303, "{}", words(&self.text));
        self.headers["location"].to_str().unwrap()
    }

    /// The words of a page that must have this `status`.
    #[track_caller]
    pub fn page(&self, status: u16) -> String {
        assert_eq!(self.status, status, "{}", words(&self.text));
        assert_eq!(self.headers["content-type"], "text/html; charset=utf-8");
        words(&self.text)
    }
}
