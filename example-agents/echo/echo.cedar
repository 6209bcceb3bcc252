@id("echo-effects")
permit (principal, action == Action::"tool:echo/effect", resource)
when { context.class == "external-write" };
