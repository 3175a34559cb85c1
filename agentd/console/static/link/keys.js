// The login, kept for this origin alone. Its key can sign, and no script can read it back.

function finished(request) {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

async function withStore(mode, use) {
  const opening = indexedDB.open("agentd", 1);
  opening.onupgradeneeded = () => opening.result.createObjectStore("login");
  const database = await finished(opening);
  try {
    return await finished(use(database.transaction("login", mode).objectStore("login")));
  } finally {
    database.close();
  }
}

export async function keepLogin(id, base64Key) {
  const bytes = Uint8Array.from(atob(base64Key), (character) => character.charCodeAt(0));
  const key = await crypto.subtle.importKey("raw", bytes, { name: "HMAC", hash: "SHA-256" }, false, ["sign"]);
  await withStore("readwrite", (store) => store.put({ id, key }, "current"));
}

export const keptLogin = () => withStore("readonly", (store) => store.get("current"));

export const forgetLogin = () => withStore("readwrite", (store) => store.delete("current"));

export async function sign(login, ...words) {
  const signature = await crypto.subtle.sign("HMAC", login.key, new TextEncoder().encode(words.join(" ")));
  return Array.from(new Uint8Array(signature), (byte) => byte.toString(16).padStart(2, "0")).join("");
}
