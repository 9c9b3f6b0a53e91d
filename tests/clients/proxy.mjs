// Adds a bearer token to each request and changes nothing else, Host included. Usage: node proxy.mjs URL TOKEN
import http from "node:http";

const [url, token] = process.argv.slice(2);
const { hostname, port } = new URL(url);

const proxy = http.createServer((request, response) => {
  const headers = [...request.rawHeaders, "Authorization", `Bearer ${token}`];
  const onward = http.request({ hostname, port, path: request.url, method: request.method, headers }, (answer) => {
    response.writeHead(answer.statusCode, answer.rawHeaders).flushHeaders();
    answer.pipe(response);
  });
  onward.on("error", () => response.destroy());
  response.on("close", () => onward.destroy());
  request.pipe(onward);
});
proxy.listen(0, "127.0.0.1", () => console.log(`Serving http://127.0.0.1:${proxy.address().port}/mcp`));
