"""Run by Alembic, on the connection and inside the transaction that `migrate` opened."""

from alembic import context

from capgate.store.own_tables import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
