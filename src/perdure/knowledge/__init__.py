"""Knowledge bases: documents cut into passages, indexed in Postgres by keyword and by meaning."""
