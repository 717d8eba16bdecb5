SELECT * FROM orders JOIN customers ON customers.id = orders.customer_id LIMIT 10;

SELECT customers.name, orders.product FROM orders JOIN customers ON customers.id = orders.customer_id WHERE customers.country = 'Portugal' ORDER BY orders.placed DESC;

SELECT COUNT(*) AS "orders_in_march"
FROM orders
JOIN customers ON customers.id = orders.customer_id
WHERE orders.placed >= '2024-03-01' AND orders.placed < '2024-04-01';

SELECT customers.country, SUM(orders.price * orders.quantity) AS "revenue"
FROM orders
JOIN customers ON customers.id = orders.customer_id
GROUP BY customers.country
HAVING SUM(orders.price * orders.quantity) > 2500.50
ORDER BY SUM(orders.price * orders.quantity) DESC
LIMIT 5;

SELECT DISTINCT UPPER(customers.country) AS "code" FROM orders LEFT JOIN customers ON customers.id = orders.customer_id WHERE customers.country IS NOT NULL;

SELECT orders.id, orders.product,
    CASE WHEN orders.quantity > 12 THEN orders.price * 0.85 ELSE orders.price END AS "discounted_price"
FROM orders
JOIN customers ON customers.id = orders.customer_id
WHERE orders.product LIKE '%garden hose%' OR orders.product LIKE '%watering can%';

SELECT customers.name || ' from ' || customers.country AS "label" FROM orders JOIN customers ON customers.id = orders.customer_id WHERE customers.name IN ('O''Brien', 'Nakamura', 'Müller-Lüdenscheidt');

SELECT orders.product, ROUND(AVG(orders.price), 2) AS "mean_price", MAX(orders.quantity) AS "largest_order"
FROM orders
JOIN customers ON customers.id = orders.customer_id
WHERE NOT (customers.country = 'Norway' OR customers.country = 'Sweden')
GROUP BY orders.product
ORDER BY orders.product ASC;

SELECT orders.id, (orders.price - 4.99) / orders.quantity AS "unitCostWithoutShipping" FROM orders JOIN customers ON customers.id = orders.customer_id WHERE orders.quantity BETWEEN 3 AND 40 AND orders.customer_id NOT IN (17, 204, 1093) LIMIT 50 OFFSET 150;

SELECT SUBSTR(orders.placed, 1, 7) AS "month", orders.price
FROM orders
LEFT JOIN customers ON customers.id = orders.customer_id
WHERE DATE(customers.joined) > '2021-06-30'
  AND LENGTH(TRIM(customers.name)) <= 24
  AND orders.price <> 0
ORDER BY orders.placed, orders.id DESC;

SELECT customers.id, customers.name, COUNT(DISTINCT orders.product) AS "different_products"
FROM orders
JOIN customers ON customers.id = orders.customer_id
GROUP BY customers.id, customers.name
HAVING COUNT(DISTINCT orders.product) >= 3;

SELECT orders.product FROM orders JOIN customers ON customers.id = orders.customer_id WHERE LOWER(orders.product) NOT LIKE '%replacement filter for the large kettle%' AND (orders.price < 15 OR orders.quantity * orders.price < 60.0);

SELECT MIN(orders.price) AS "cheapest", MAX(orders.price) AS "dearest", AVG(orders.price) AS "typical" FROM orders JOIN customers ON customers.id = orders.customer_id WHERE customers.country IN ('日本', 'Brasil', 'Côte d''Ivoire');

SELECT customers.name, 'has not paid the invoice yet, please send a reminder' AS "note"
FROM orders
JOIN customers ON customers.id = orders.customer_id
WHERE orders.price IS NULL OR orders.price = -1
ORDER BY customers.name
LIMIT 200;
