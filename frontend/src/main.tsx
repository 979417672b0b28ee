import { render } from "preact";
import { App } from "./App";
import { storeToken } from "./api/client";
import { startSession } from "./state/session";
import "./styles/base.css";
import "./styles/layout.css";
import "./styles/spectrogram.css";
import "./styles/mark.css";
import "./styles/cards.css";
import "./styles/results.css";

storeToken();
startSession();
render(<App />, document.body);
