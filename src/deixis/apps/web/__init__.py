"""`deixis serve`: a Gradio `page` and an HTTP `api` over one `service`, behind a `guard`, in a `server`."""
