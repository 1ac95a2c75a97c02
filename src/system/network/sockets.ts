export interface Socket {
  send(text: string): void;
  close(): void;
}

export interface SocketListener {
  onText(text: string): void;
  /** Called once, unless the socket was closed from this side. `status` is that of a refused upgrade. */
  onClose(cause: { status?: number; detail: string }): void;
}

/** Opens a WebSocket. What is sent before it is open is dropped. */
export type Dial = (url: string, headers: Record<string, string>, listener: SocketListener) => Socket;
