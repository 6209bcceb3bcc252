//! The bindings of an agent's world, and the functions of its operations and events.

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
        /// Makes the call and waits for its reply.
        pub fn call<T: $crate::__private::serde::de::DeserializeOwned>(
            request: &impl $crate::__private::serde::Serialize,
        ) -> Result<T, $crate::Failure> {
            start(request).wait()
        }

        /// Queues the call, to run beside the others that are queued before the next wait.
        pub fn start<T>(request: &impl $crate::__private::serde::Serialize) -> $crate::Ticket<T> {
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
