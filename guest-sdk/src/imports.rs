//! The bindings of an agent's world, and the functions of its operations, events and model.

#[doc(hidden)]
#[macro_export]
macro_rules! __world {
    ($world:tt) => {
        #[allow(dead_code, clippy::all)]
        mod __bindings {
            ::remit::__private::wit_bindgen::generate!({
                path: [".remit/wit", ".remit/copies.wit", "world.wit"],
                world: $world,
                runtime_path: "::remit::__private::wit_bindgen::rt",
                with: {
                    "remit:agent/types@1.0.0": ::remit::__private::types,
                    "remit:agent/context@1.0.0": ::remit::__private::context,
                },
                generate_all,
            });
        }
    };
}

#[doc(hidden)]
#[macro_export]
#[allow(clippy::crate_in_macro_def, reason = "the bindings are in the agent's crate")]
macro_rules! __operation {
    ($($import:ident)::+) => {
        $crate::__operation!($($import)::+, ());
    };
    ($($import:ident)::+, $args:ty) => {
        /// Makes the call and waits for its reply.
        pub fn call<T: $crate::__private::serde::de::DeserializeOwned>(
            request: &impl $crate::Request<$args, T>,
        ) -> Result<T, $crate::Failure> {
            start(request).wait()
        }

        /// Queues the call, to run beside the others that are queued before the next wait.
        pub fn start<T>(request: &impl $crate::Request<$args, T>) -> $crate::Ticket<T> {
            $crate::__private::start(crate::__bindings::$($import)::+::start, request)
        }
    };
}

#[doc(hidden)]
#[macro_export]
#[allow(clippy::crate_in_macro_def, reason = "the bindings are in the agent's crate")]
macro_rules! __events {
    ($($import:ident)::+) => {
        /// Records one of the definition's `emitted_events`.
        pub fn emit(name: &str, payload: &impl $crate::__private::serde::Serialize) -> Result<(), $crate::Failure> {
            crate::__bindings::$($import)::+::emit(name, &$crate::__private::to_json(payload))
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __model {
    ($($import:ident)::+) => {
        $crate::__operation!($($import)::+);

        /// Asks one question under the agent's instructions, and gives the text of the whole reply.
        pub fn ask(question: &str) -> Result<String, $crate::Failure> {
            let system = $crate::json!({ "role": "system", "content": $crate::instructions()? });
            let reply: $crate::Value = call(&$crate::json!({ "messages": [system, { "role": "user", "content": question }] }))?;
            match (reply["finish"].as_str(), reply["message"]["content"].as_str()) {
                (Some("stop"), Some(text)) => Ok(text.to_owned()),
                (finish, _) => {
                    let code = finish.unwrap_or_default().to_owned();
                    Err($crate::Failure { denied: false, message: format!("the model did not finish: {code}"), code })
                }
            }
        }
    };
}
