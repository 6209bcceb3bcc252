@id("echo-effects")
permit (principal == Agent::"echo", action == Action::"tool:echo/effect", resource)
when { context.class == "external-write" };
