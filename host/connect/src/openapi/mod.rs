//! Drafts HTTP operations from an OpenAPI document.
