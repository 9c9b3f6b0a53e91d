-- The sample shop's tables and rows, for SQLite. Its manifests are in manifests/ and policies/.

CREATE TABLE orders (
  id INTEGER PRIMARY KEY,
  tenant_id TEXT NOT NULL,
  org_id TEXT NOT NULL,
  customer_id INTEGER NOT NULL,
  status TEXT NOT NULL,
  total NUMERIC(10,2) NOT NULL,
  street TEXT NOT NULL,
  city TEXT NOT NULL,
  phone TEXT,
  updated_by TEXT,
  updated_at TIMESTAMP
);
CREATE INDEX orders_by_customer ON orders (customer_id);

CREATE TABLE payment_methods (
  id INTEGER PRIMARY KEY,
  tenant_id TEXT NOT NULL,
  customer_id INTEGER NOT NULL,
  kind TEXT NOT NULL,
  label TEXT NOT NULL,
  balance NUMERIC(10,2) NOT NULL DEFAULT 0,
  updated_by TEXT
);
CREATE INDEX payment_methods_by_customer ON payment_methods (customer_id);

CREATE TABLE refunds (
  id INTEGER PRIMARY KEY,
  tenant_id TEXT NOT NULL,
  order_id INTEGER NOT NULL REFERENCES orders (id),
  method_id INTEGER NOT NULL REFERENCES payment_methods (id),
  amount NUMERIC(10,2) NOT NULL,
  reason TEXT,
  created_by TEXT NOT NULL,
  created_at TIMESTAMP NOT NULL
);
CREATE INDEX refunds_by_order ON refunds (order_id);

INSERT INTO orders (id, tenant_id, org_id, customer_id, status, total, street, city, phone) VALUES
  (1001, 'acme', 'north', 7, 'open', 129.90, 'Storgata 1', 'Oslo', '+47 555 0101'),
  (1002, 'acme', 'north', 7, 'shipped', 480.00, 'Storgata 1', 'Oslo', '+47 555 0101'),
  (1003, 'acme', 'north', 8, 'open', 35.50, 'Kongens gate 9', 'Trondheim', NULL),
  (1004, 'acme', 'south', 9, 'open', 72.00, 'Markens gate 4', 'Kristiansand', NULL),
  (2001, 'globex', 'main', 21, 'open', 15.00, '12 Elm Street', 'Springfield', '+1 555 0199');

INSERT INTO payment_methods (id, tenant_id, customer_id, kind, label, balance) VALUES
  (1, 'acme', 7, 'card', 'Visa 4242', 0),
  (2, 'acme', 7, 'gift_card', 'Gift card 7781', 10.00),
  (3, 'acme', 8, 'card', 'Mastercard 4444', 0),
  (4, 'globex', 21, 'card', 'Visa 1881', 0);
